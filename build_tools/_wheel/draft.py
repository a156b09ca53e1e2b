"""The draft wheel, and what its libraries turned out to hold."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from build_tools._backends.protocol import BuiltPackage
from build_tools._build.layout import Layout, module_folder
from build_tools._build.link import absent
from build_tools._build.link.library import Library, glibc_for, read_library
from build_tools._build.link.operators import Operator, unbound_settings
from build_tools._build.patch_effect import EffectChecker, TreeWithout
from build_tools._build.run import Compiled
from build_tools._build.selftest import fake_warnings, require_usable_fakes
from build_tools._plan.model import Plan
from build_tools._selftest.record import MODULE_RECORD_FILE, RECORD_FILE, Record
from build_tools._toolchains.model import Toolchain
from build_tools._util.cache import Cache
from build_tools._util.errors import InputError
from build_tools._util.files import File
from build_tools._wheel.record import make_record, module_record
from build_tools._wheel.seal import seal


@dataclass(frozen=True)
class Draft:
    path: Path
    plan: Plan  # with the patches' final statuses
    libraries: tuple[Library, ...]
    record: Record
    warnings: tuple[str, ...]

    @property
    def operators(self) -> list[Operator]:
        return [operator for library in self.libraries for operator in library.operators]

    def seal_into(self, out: Path, package: BuiltPackage | None, info: Mapping[str, bytes]) -> Path:
        """`info` has more files for `.dist-info`."""
        files, linkages = package or ({}, [])
        needed = (name for linkage in linkages for name in linkage.needed)
        declared = {*self.record["declared_libraries"], *needed}
        record = json.dumps({**self.record, "declared_libraries": sorted(declared)}, indent=1)
        files = {**files, RECORD_FILE: File(record.encode())}
        files = {f"{module_folder(self.plan.recipe)}/{path}": file for path, file in files.items()}
        for library in self.libraries[1:]:
            path = f"{module_folder(self.plan.recipe, library.module)}/{MODULE_RECORD_FILE}"
            files[path] = File(json.dumps(module_record(self.record, self.plan, library)).encode())
        glibc = glibc_for([*(library.linkage for library in self.libraries), *linkages])
        return seal(self.path, glibc, files, info, out)


def read_draft(
    plan: Plan,
    toolchain: Toolchain,
    layout: Layout,
    compiled: Compiled,
    tree_without: TreeWithout,
    cache: Cache,
) -> Draft:
    libraries = tuple(read_library(plan.recipe, m, toolchain, layout, cache) for m in plan.modules)
    operators = [operator for library in libraries for operator in library.operators]
    for library in libraries:
        require_usable_fakes(plan, library.composite_operators)
    unbound = unbound_settings(plan.recipe, operators)
    if unbound and not _may_lack_operators(plan, compiled.stubbed):
        raise InputError(unbound[0])
    checker = EffectChecker(plan, toolchain, layout, compiled, cache.reporter)
    plan = replace(plan, patches=tuple(checker.checked(p, tree_without) for p in plan.patches))
    record = make_record(plan, toolchain, libraries, compiled.stubbed)
    [path] = layout.draft.glob("*.whl")
    return Draft(path, plan, libraries, record, (*unbound, *fake_warnings(plan, operators)))


def _may_lack_operators(plan: Plan, stubbed: list[absent.AbsentFunction]) -> bool:
    """Whether something that was left out could have taken an `m.def` with it."""
    off = (feature for name, feature in plan.recipe.features.items() if name not in plan.features)
    lacks_bindings = plan.modules != plan.recipe.modules or any(s.adds_bindings for s in stubbed)
    return lacks_bindings or any(feature.defines for feature in off)
