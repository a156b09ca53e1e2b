"""Checks the linked libraries, and adds to the draft wheel everything that depends on them."""

import json
from collections.abc import Sequence
from dataclasses import replace

from build_tools._backends.protocol import BuiltPackage
from build_tools._binaries.linkage import Linkage
from build_tools._build.context import Build
from build_tools._build.layout import module_folder
from build_tools._build.link.library import Library, glibc_for, read_library, require_distinct_names
from build_tools._build.link.operators import unbound_settings
from build_tools._build.patch_effect import TreeWithout, checked_patches
from build_tools._build.run import Compiled
from build_tools._build.selftest import fake_warnings
from build_tools._patches.patchfile import Patch
from build_tools._plan.model import Plan
from build_tools._selftest.record import MODULE_RECORD_FILE, RECORD_FILE, Record, qualified_schemas
from build_tools._util import InputError
from build_tools._util.files import File
from build_tools._wheel.finished import Finished
from build_tools._wheel.inputs import INPUTS_FILE, inputs_archive
from build_tools._wheel.record import make_record, module_record
from build_tools._wheel.sbom import SBOM_FILE, make_sbom
from build_tools._wheel.seal import seal


def read_libraries(build: Build, compiled: Compiled) -> tuple[list[Library], tuple[str, ...]]:
    """With warnings about their operators."""
    plan = build.plan
    libraries = [read_library(build, module) for module in plan.modules]
    require_distinct_names(libraries)
    operators = [operator for library in libraries for operator in library.operators]
    others = [item for library in libraries for item in library.python_objects]
    unbound = unbound_settings(build.recipe, operators, others)
    if unbound and not _may_lack_operators(plan, compiled):
        raise InputError(unbound[0])
    return libraries, (*unbound, *fake_warnings(plan, operators))


def module_files(
    build: Build, plan: Plan, compiled: Compiled, libraries: Sequence[Library]
) -> tuple[Record, dict[str, File], list[Linkage]]:
    """The record, the files beside the libraries by path in the wheel, and what those need."""
    own, linkages = _op_package(build, compiled.timings.jobs)
    needed = (name for linkage in linkages for name in linkage.needed)
    record = make_record(plan, build.toolchain, libraries, compiled.stubbed, needed)
    own[RECORD_FILE] = File(json.dumps(record, indent=1).encode())
    files = {f"{module_folder(plan.recipe)}/{path}": file for path, file in own.items()}
    for library in libraries[1:]:
        path = f"{module_folder(plan.recipe, library.module)}/{MODULE_RECORD_FILE}"
        files[path] = File(json.dumps(module_record(record, plan, library)).encode())
    return record, files, linkages


def pack(
    build: Build, compiled: Compiled, series: Sequence[Patch], tree_without: TreeWithout
) -> Finished:
    recipe, toolchain = build.recipe, build.toolchain
    libraries, warnings = read_libraries(build, compiled)
    plan = replace(build.plan, patches=checked_patches(build, compiled, tree_without))
    record, files, linkages = module_files(build, plan, compiled, libraries)
    info = {SBOM_FILE: make_sbom(plan, toolchain)}
    if recipe.wheel.carry_inputs:
        info[INPUTS_FILE] = inputs_archive(plan, series)

    [draft] = build.draft.glob("*.whl")
    glibc = glibc_for([*(library.linkage for library in libraries), *linkages], plan.platform)
    wheel = seal(draft, glibc, plan.platform, files, info, build.scratch)
    schemas = tuple(sorted(qualified_schemas(record)))
    objects = tuple(
        item | {"name": f"{library.module}.{item['name']}"}
        for library in libraries
        for item in library.python_objects
    )
    return Finished(wheel, build.log, schemas, plan.patches, warnings, python_objects=objects)


def _op_package(build: Build, jobs: int) -> BuiltPackage:
    if not (package := build.plan.op_package):
        return {}, []
    fork, folder = build.plan.sources.fork, build.root / "op_package"
    with build.reporter.step(f"{build.recipe.name}: op package"):
        return build.backend.packaging.build_op_package(
            package, fork, build.toolchain, folder, build.log, jobs
        )


def _may_lack_operators(plan: Plan, compiled: Compiled) -> bool:
    """Whether code that was left out of the build could have contained an `m.def`."""
    if plan.modules != plan.recipe.modules or any(s.adds_bindings for s in compiled.stubbed):
        return True
    return any(f.defines for name, f in plan.recipe.features.items() if name not in plan.features)
