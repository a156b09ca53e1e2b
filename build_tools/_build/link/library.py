"""A linked library: what it needs from a machine, and what it defines."""

import functools
import platform
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from build_tools._backends import backend_of
from build_tools._binaries.linkage import CPYTHON, TORCH_CPP, Linkage, read_linkage
from build_tools._binaries.manylinux import Glibc, all_policies, oldest_glibc
from build_tools._build.layout import Layout, library_name
from build_tools._build.link.describe import describe
from build_tools._build.link.operators import make_operators
from build_tools._build.link.registrations import composite_operators
from build_tools._recipe.model import Recipe
from build_tools._selftest.record import Operator
from build_tools._toolchains import unlocked
from build_tools._toolchains.model import Toolchain
from build_tools._util.cache import Cache
from build_tools._util.errors import BuildError
from build_tools._util.text import listing

# torch's own wheels need this much, so an older tag would promise nothing more.
_OLDEST_GLIBC = (2, 28)


@dataclass(frozen=True)
class Library:
    module: str
    path: Path
    linkage: Linkage
    operators: tuple[Operator, ...]
    attributes: Mapping[str, Any]
    signatures: tuple[str, ...]  # by which the loader knows that it binds the same functions
    composite_operators: frozenset[str]


def read_library(
    recipe: Recipe, module: str, toolchain: Toolchain, layout: Layout, cache: Cache
) -> Library:
    path = layout.objects / library_name(recipe, module)
    linkage = read_linkage(path)
    _require_stable(linkage, recipe, layout.log)
    linker = backend_of(recipe).linker
    if problem := linker.problem_with(linkage):
        raise BuildError(problem, layout.log)
    find_libtorch = functools.partial(unlocked.find_libtorch, recipe.wheel.torch, toolchain, cache)
    description = describe(path, linkage, toolchain, linker, layout, find_libtorch)
    operators = make_operators(recipe, description, module)
    composite = composite_operators(description)
    attributes, signatures = description["attributes"], tuple(description["signatures"])
    return Library(module, path, linkage, operators, attributes, signatures, composite)


def glibc_for(linkages: Iterable[Linkage]) -> Glibc:
    """The glibc version of the wheel's tag. If no tag fits, the audit says why."""
    versions = {version for linkage in linkages for version in linkage.versions}
    return max(
        _OLDEST_GLIBC, oldest_glibc(platform.machine(), versions) or all_policies()[-1].glibc
    )


def _require_stable(linkage: Linkage, recipe: Recipe, log: Path) -> None:
    forbidden = [CPYTHON] if recipe.library.abi == "libtorch" else [CPYTHON, TORCH_CPP]
    if tied := [symbol for symbol in linkage.imports if any(b.match(symbol) for b in forbidden)]:
        raise BuildError(
            f"the library imports {listing(tied, 4)}, which ties it to one torch or Python. "
            "Remove torch's and Python's own libraries from library.libraries.",
            log,
        )
