"""Arch lists as they are typed in options, recipes and environment variables."""

import contextlib
import re
from collections.abc import Iterator

from build_tools._backends import device_backends
from build_tools._backends.protocol import Targets
from build_tools._backends.target import Target
from build_tools._util import InputError

_MAX_LENGTH = 4096
_MAX_WORDS_IN_A_PRODUCT = 8
# Boards and memory sizes: none of them changes the arch.
_IGNORED_WORDS = (
    r"generation|laptop|gpu|sxm\d?|pcie|nvl\d*|oam|hbm\de?|\d+gb?|server|workstation|edition"
)


def parse_targets(text: str, backend: str = "cuda") -> tuple[Target, ...]:
    """Every target that `text` names, once each, in the order given."""
    if len(text) > _MAX_LENGTH:
        raise InputError(f"the arch list is longer than the limit of {_MAX_LENGTH} characters")
    # Quotes survive in variables set by Dockerfiles and CI settings.
    items = re.split(r"""[;,"'\n]""", re.sub(r"(?i)\s+\+ptx", "+ptx", text))
    tokens = (token for item in items for token in _tokens(item.split()))
    return tuple(dict.fromkeys(t for token in tokens for t in _parse_token(token, backend)))


def guess_backend(device: str) -> str:
    """For a device that is given without a backend. An unknown one gets CUDA's advice."""
    name, vendors = device.strip().lower(), _vendors()
    accepting = (backend for backend, own in vendors.items() if _accepts(own, name))
    alike = (b for b, own in vendors.items() if own.resembles and re.match(own.resembles, name))
    return next(accepting, None) or next(alike, "cuda")


def _vendors() -> dict[str, Targets]:
    return {name: backend.targets for name, backend in device_backends().items()}


def _tokens(words: list[str]) -> Iterator[str]:
    """Spaces separate targets, except inside a product's name such as `RTX 4090`."""
    while words:
        lengths = range(min(len(words), _MAX_WORDS_IN_A_PRODUCT), 1, -1)
        length = next((n for n in lengths if _is_product(" ".join(words[:n]))), 1)
        yield " ".join(words[:length])
        words = words[length:]


def _is_product(name: str) -> bool:
    return any(_product_arch(vendor, name) for vendor in _vendors().values())


def _product_arch(vendor: Targets, name: str) -> str | None:
    """The target that uses all of a product's instructions, such as sm_90a for an H100."""
    words = re.split(r"[\s_-]+", name.lower().removesuffix("+ptx"))
    ignored = re.compile("|".join([_IGNORED_WORDS, *vendor.brands]))
    joined = "".join(word for word in words if not ignored.fullmatch(word))
    return next((a for a, text in vendor.products.items() if re.fullmatch(text, joined)), None)


def _parse(vendor: Targets, token: str) -> tuple[Target, ...]:
    arch = _product_arch(vendor, token)
    if arch and token.lower().endswith("+ptx"):  # PTX for later GPUs cannot use an `a` target
        return vendor.parse(arch.removesuffix("a") + "+ptx")
    return vendor.parse(arch or token)


def _parse_token(token: str, backend: str) -> tuple[Target, ...]:
    others = _vendors()
    if backend not in others:
        raise InputError(f"the {backend} backend has no archs, so {token!r} cannot be built")
    try:
        return _parse(others.pop(backend), token)
    except InputError as error:
        for name, other in others.items():
            if owned := _accepts(other, token):
                raise InputError(
                    f"{token!r} is the {name} target {owned[0]}, but the backend is {backend}"
                ) from error
            if token.lower().startswith(other.prefixes):
                other.parse(token)  # raises with advice that fits the token better
        raise


def _accepts(vendor: Targets, token: str) -> tuple[Target, ...]:
    with contextlib.suppress(InputError):
        return _parse(vendor, token)
    return ()
