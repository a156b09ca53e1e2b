"""Arch lists as they are typed in options, recipes and environment variables."""

import contextlib
import re
from collections.abc import Callable, Iterator

from build_tools._backends.ascend import targets as ascend
from build_tools._backends.cuda import targets as cuda
from build_tools._backends.products import product_arch
from build_tools._backends.rocm import targets as rocm
from build_tools._backends.target import Target
from build_tools._util.errors import InputError

_PARSERS: dict[str, Callable[[str], tuple[Target, ...]]] = {
    "cuda": cuda.parse,
    "rocm": rocm.parse,
    "ascend": ascend.parse,
}
_MAX_LENGTH = 4096
_MOST_WORDS_IN_A_PRODUCT = 8


def parse_targets(text: str, backend: str = "cuda") -> tuple[Target, ...]:
    """Every target that `text` names, once each, in the order given."""
    if len(text) > _MAX_LENGTH:
        raise InputError(f"the arch list is longer than the limit of {_MAX_LENGTH} characters")
    # Quotes survive in variables set by Dockerfiles and CI settings.
    items = re.split(r"""[;,"'\n]""", re.sub(r"(?i)\s+\+ptx", "+ptx", text))
    tokens = (token for item in items for token in _tokens(item.split()))
    return tuple(dict.fromkeys(t for token in tokens for t in _parse_token(token, backend)))


def backend_named_by(text: str) -> str:
    """For a device that is given without a backend. One that nobody knows gets CUDA's advice."""
    name = text.strip().lower()
    for backend in _PARSERS:
        if _accepts(backend, name):
            return backend
    if re.match(r"gfx|mi\d", name):
        return "rocm"
    is_npu = re.match(r"a\d$|ascend|[39]\d\d[b-eg-z_]", name)
    return "ascend" if is_npu else "cuda"


def _tokens(words: list[str]) -> Iterator[str]:
    """Spaces separate targets, except inside a product's name such as `RTX 4090`."""
    while words:
        lengths = range(min(len(words), _MOST_WORDS_IN_A_PRODUCT), 1, -1)
        length = next((n for n in lengths if _is_product(" ".join(words[:n]))), 1)
        yield " ".join(words[:length])
        words = words[length:]


def _is_product(name: str) -> bool:
    return any(product_arch(name.lower().removesuffix("+ptx"), backend) for backend in _PARSERS)


def _parse(token: str, backend: str) -> tuple[Target, ...]:
    name = token.lower().removesuffix("+ptx")
    arch = product_arch(name, backend)
    if arch and name != token.lower():  # PTX for later GPUs cannot use an `a` target
        return _PARSERS[backend](arch.removesuffix("a") + "+ptx")
    return _PARSERS[backend](arch or token)


def _parse_token(token: str, backend: str) -> tuple[Target, ...]:
    if backend not in _PARSERS:
        raise InputError(f"the {backend} backend has no archs, so {token!r} cannot be built")
    try:
        return _parse(token, backend)
    except InputError as error:
        for other in _PARSERS:
            if other != backend and (owned := _accepts(other, token)):
                raise InputError(
                    f"{token!r} is the {other} target {owned[0]}, but the backend is {backend}"
                ) from error
        if backend == "cuda" and token.lower().startswith("gfx"):
            rocm.parse(token)  # its advice fits the token better
        raise


def _accepts(backend: str, token: str) -> tuple[Target, ...]:
    with contextlib.suppress(InputError):
        return _parse(token, backend)
    return ()
