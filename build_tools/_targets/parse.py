"""Arch lists as they are typed in options, recipes and environment variables."""

import contextlib
import re
from collections.abc import Callable

from build_tools._errors import InputError
from build_tools._targets import ascend, cuda, rocm
from build_tools._targets.target import Target

_PARSERS: dict[str, Callable[[str], tuple[Target, ...]]] = {
    "cuda": cuda.parse,
    "rocm": rocm.parse,
    "ascend": ascend.parse,
}
_MAX_LENGTH = 4096


def parse_targets(text: str, backend: str = "cuda") -> tuple[Target, ...]:
    """Every target that `text` names, once each, in the order given."""
    if len(text) > _MAX_LENGTH:
        raise InputError(f"the arch list is longer than the limit of {_MAX_LENGTH} characters")
    # Quotes survive in variables set by Dockerfiles and CI settings.
    tokens = re.findall(r"""[^\s;,"']+""", re.sub(r"(?i)\s+\+ptx", "+ptx", text))
    return tuple(dict.fromkeys(t for token in tokens for t in _parse_token(token, backend)))


def _parse_token(token: str, backend: str) -> tuple[Target, ...]:
    if backend not in _PARSERS:
        raise InputError(f"the {backend} backend has no archs, so {token!r} cannot be built")
    try:
        return _PARSERS[backend](token)
    except InputError as error:
        for other, parse in _PARSERS.items():
            if other != backend and (owned := _accepts(parse, token)):
                raise InputError(
                    f"{token!r} is the {other} target {owned[0]}, but the backend is {backend}"
                ) from error
        if backend == "cuda" and token.lower().startswith("gfx"):
            rocm.parse(token)  # its advice fits the token better
        raise


def _accepts(parse: Callable[[str], tuple[Target, ...]], token: str) -> tuple[Target, ...]:
    with contextlib.suppress(InputError):
        return parse(token)
    return ()
