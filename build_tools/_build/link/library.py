"""A linked library: what it needs from a machine, and what it defines."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from build_tools._binaries.demangle import demangle
from build_tools._binaries.linkage import CPYTHON, TORCH_CPP, Linkage, read_linkage
from build_tools._binaries.manylinux import Glibc, all_policies, oldest_glibc
from build_tools._build.context import Build
from build_tools._build.layout import library_name
from build_tools._build.link.aten import called_operators
from build_tools._build.link.describe import describe
from build_tools._build.link.operators import claimed_namespaces, make_operators
from build_tools._build.link.registrations import composite_operators
from build_tools._build.selftest import require_usable_fakes
from build_tools._selftest.record import Operator, PythonObject
from build_tools._util import BuildError, listing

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
    python_objects: tuple[PythonObject, ...]
    aten_operators: tuple[str, ...]
    claimed_namespaces: tuple[str, ...]


def read_library(build: Build, module: str) -> Library:
    path = build.objects / library_name(build.recipe, module)
    linkage = read_linkage(path)
    if problem := _unstable_imports(linkage, build) or build.backend.linker.problem_with(linkage):
        raise BuildError(problem, build.log)
    description = describe(build, module, path, linkage)
    operators = make_operators(build.recipe, description, module)
    require_usable_fakes(build.plan, composite_operators(description))
    attributes, signatures = description["attributes"], description["signatures"]
    objects = tuple(description["python_objects"])
    aten = called_operators(path) if build.recipe.library.abi == "stable" else ()
    claimed = claimed_namespaces(description)
    return Library(
        module, path, linkage, operators, attributes, tuple(signatures), objects, aten, claimed
    )


def require_distinct_names(libraries: Iterable[Library]) -> None:
    """For the modules of one wheel. The loader checks the same between wheels."""
    owners: dict[str, str] = {}
    for library in libraries:
        names = {
            f"torch.ops.{o['namespace']}.{o['schema'].partition('(')[0]}" for o in library.operators
        }
        for name in (*sorted(names), *library.claimed_namespaces):
            if (other := owners.setdefault(name, library.module)) == library.module:
                continue
            clash = (
                f"define {name}. Rename one with a patch, or give its module another namespace."
                if name in names
                else f"have a TORCH_LIBRARY for {name}. Make one a TORCH_LIBRARY_FRAGMENT."
            )
            raise BuildError(f"{other} and {library.module} both {clash}")


def glibc_for(linkages: Iterable[Linkage], platform: str) -> Glibc:
    """The glibc version of the wheel's tag. If no tag fits, the audit says why."""
    versions = {version for linkage in linkages for version in linkage.versions}
    return max(_OLDEST_GLIBC, oldest_glibc(platform, versions) or all_policies()[-1].glibc)


def _unstable_imports(linkage: Linkage, build: Build) -> str | None:
    forbidden = [CPYTHON] if build.recipe.library.abi == "libtorch" else [CPYTHON, TORCH_CPP]
    if names := [demangle(s) for s in linkage.imports if any(p.match(s) for p in forbidden)]:
        return (
            f"the library imports {listing(names, 4)}, which ties it to one torch or Python. "
            "Remove torch's and Python's own libraries from library.libraries."
        )
    return None
