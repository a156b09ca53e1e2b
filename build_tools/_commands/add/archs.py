"""Proposes archs for a library, and for a unit from the names in its path."""

import re
from collections.abc import Iterable, Sequence

from build_tools._backends import backend_named
from build_tools._backends.parse import parse_targets
from build_tools._backends.target import Target
from build_tools._util.errors import InputError


def known_targets(
    names: Iterable[str], backend: str, toolkit: str, notes: list[str]
) -> tuple[Target, ...]:
    vendor, targets = backend_named(backend).targets, []
    for name in dict.fromkeys(names):
        try:
            [target] = parse_targets(name, backend)
            if reason := vendor.why_unsupported(target, toolkit):
                raise InputError(reason)
            targets.append(target)
        except InputError as error:
            notes.append(f"the fork's arch {name} is left out: {error}")
    return vendor.merged(targets)


def named_in_paths(paths: Iterable[str], backend: str, toolkit: str) -> tuple[Target, ...]:
    """The archs that appear in file and folder names, such as `sm90`."""
    names = filter(None, (_last_arch_name(path, backend) for path in paths))
    return known_targets(
        map(backend_named(backend).forks.arch_meant_by, names), backend, toolkit, []
    )


def archs_for(path: str, backend: str, library: Sequence[Target]) -> tuple[str, ...]:
    """Which of the library's archs to compile this unit for. Empty means all of them."""
    name = _last_arch_name(path, backend)
    return tuple(map(str, backend_named(backend).forks.archs_served(name, library) if name else ()))


def _last_arch_name(path: str, backend: str) -> str | None:
    pattern = rf"(?<![a-z0-9]){backend_named(backend).forks.arch_in_path}(?![a-z0-9])"
    return next(reversed(re.findall(pattern, path.lower())), None)
