"""Proposes archs for a library, and for a unit from the names in its path."""

import contextlib
import re
from collections.abc import Iterable, Sequence

from build_tools._backends.cuda import targets as cuda
from build_tools._backends.cuda.targets import CudaTarget
from build_tools._backends.parse import parse_targets
from build_tools._backends.target import Target
from build_tools._util.errors import InputError

_ARCH_IN_PATH = re.compile(
    r"(?i)(?<![a-z0-9])(?:sm[_-]?(\d{2,3})[af]?|(gfx[0-9a-f]{3,4}))(?![a-z0-9])"
)
_FIRST_WITH_A_VARIANT = 90


def known_targets(
    names: Iterable[str], backend: str, toolkit: str, notes: list[str]
) -> tuple[Target, ...]:
    targets: list[Target] = []
    for name in dict.fromkeys(names):
        try:
            [target] = parse_targets(name, backend)
            if isinstance(target, CudaTarget) and (lacking := target.lacking_in(toolkit)):
                raise InputError(lacking)
            targets.append(target)
        except InputError as error:
            notes.append(f"the fork's arch {name} is left out: {error}")
    nvidia = [target for target in targets if isinstance(target, CudaTarget)]
    return cuda.merged(nvidia) if nvidia else tuple(targets)


def named_in_paths(paths: Iterable[str]) -> list[str]:
    """The archs that appear in file and folder names, such as `sm90`."""
    names: list[str] = []
    for name in dict.fromkeys(filter(None, map(_named_in, paths))):
        is_specific = name.isdigit() and int(name) >= _FIRST_WITH_A_VARIANT
        with contextlib.suppress(InputError):
            backend = "cuda" if name.isdigit() else "rocm"
            names += map(str, parse_targets(f"{name}a" if is_specific else name, backend))
    return names


def archs_for(path: str, library: Sequence[Target]) -> tuple[str, ...]:
    """Which of the library's archs to compile this unit for. Empty means all of them."""
    name = _named_in(path)
    if name is None:
        return ()
    if not name.isdigit():
        return tuple(t.name for t in library if t.name.partition(":")[0] == name)
    number, nvidia = int(name), [t for t in library if isinstance(t, CudaTarget)]
    # Code for an `a` or `f` target uses instructions that later GPUs lack. For other code, the
    # name in the path is the oldest GPU that it supports.
    family = [t for t in nvidia if t.number // 10 == number // 10 and t.variant]
    if specific := [t for t in family if t.number >= number or t.variant == "f"]:
        return tuple(map(str, specific))
    later = [t for t in nvidia if t.number >= number]
    return () if len(later) == len(nvidia) else tuple(map(str, later))


def _named_in(path: str) -> str | None:
    """The last arch name in the path."""
    found = _ARCH_IN_PATH.findall(path)
    return "".join(found[-1]).lower() if found else None
