"""The Python and the other programs that `[[generate]]` commands find on their PATH."""

import re
import sys
import venv
import weakref
from collections.abc import Iterable
from pathlib import Path

from build_tools._build import provision
from build_tools._recipe.lock import GENERATE_PREFIX, LockedToolchain, load_lock
from build_tools._recipe.model import Recipe
from build_tools._toolchains.model import conda_platform, versions
from build_tools._util import Cache

# One command may plan many times before there is a lock.
_SOLVED = weakref.WeakKeyDictionary[Cache, dict[tuple[str, ...], LockedToolchain]]()


def pinned_programs(recipe: Recipe, cache: Cache) -> dict[str, LockedToolchain]:
    """The lock's entry for `requires`, by its name. There is none if nothing is required."""
    if not (specs := wanted_specs(recipe)):
        return {}
    name, lock = lock_name(), load_lock(recipe)
    locked = lock and lock.toolchains.get(name)
    return {name: locked if locked and locked.specs == specs else solved(specs, cache)}


def lock_name(subdir: str | None = None) -> str:
    return GENERATE_PREFIX + (subdir or conda_platform())


def wanted_specs(recipe: Recipe) -> tuple[str, ...]:
    return specs_for(spec for command in recipe.generate for spec in command.requires)


def specs_for(requires: Iterable[str]) -> tuple[str, ...]:
    specs = tuple(dict.fromkeys(requires))
    if not specs or any(re.match(r"python(?![\w.-])", spec) for spec in specs):
        return specs
    return (f"python {versions()['generate_python']}.*", *specs)


def solved(specs: tuple[str, ...], cache: Cache) -> LockedToolchain:
    known = _SOLVED.setdefault(cache, {})
    if specs not in known:
        known[specs] = provision.pin_programs(specs, cache)
    return known[specs]


def identity(pinned: LockedToolchain | None) -> object:
    """What the output of a command may depend on, besides the fork."""
    return dict(pinned.packages) if pinned else sys.version


def bin_folder(pinned: LockedToolchain | None, scratch: Path, cache: Cache) -> Path:
    if pinned:
        return provision.installed(pinned.packages, cache) / "bin"
    # Without this tool's own packages, which would work here and be missing from `requires`.
    venv.create(scratch / "python", symlinks=True)
    return scratch / "python/bin"
