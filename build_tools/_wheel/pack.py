"""Checks the linked libraries, and adds to the draft wheel everything that depends on them."""

import json
from collections.abc import Sequence
from dataclasses import replace

from build_tools._backends import backend_of
from build_tools._backends.protocol import BuiltPackage
from build_tools._build.layout import Layout, module_folder
from build_tools._build.link.library import glibc_for, read_library
from build_tools._build.link.operators import unbound_settings
from build_tools._build.patch_effect import EffectChecker, TreeWithout
from build_tools._build.run import Compiled
from build_tools._build.selftest import fake_warnings, require_usable_fakes
from build_tools._patches.patchfile import Patch
from build_tools._plan.model import Plan
from build_tools._selftest.record import MODULE_RECORD_FILE, RECORD_FILE, qualified_schemas
from build_tools._toolchains.model import Toolchain
from build_tools._util.cache import Cache
from build_tools._util.errors import InputError
from build_tools._util.files import File
from build_tools._wheel.finished import Finished
from build_tools._wheel.inputs import INPUTS_FILE, inputs_archive
from build_tools._wheel.record import make_record, module_record
from build_tools._wheel.sbom import SBOM_FILE, make_sbom
from build_tools._wheel.seal import seal


def pack(
    plan: Plan,
    series: Sequence[Patch],
    tree_without: TreeWithout,
    toolchain: Toolchain,
    layout: Layout,
    compiled: Compiled,
    cache: Cache,
) -> Finished:
    recipe = plan.recipe
    libraries = [read_library(recipe, module, toolchain, layout, cache) for module in plan.modules]
    operators = [operator for library in libraries for operator in library.operators]
    for library in libraries:
        require_usable_fakes(plan, library.composite_operators)
    unbound = unbound_settings(recipe, operators)
    if unbound and not _may_lack_operators(plan, compiled):
        raise InputError(unbound[0])
    checker = EffectChecker(plan, toolchain, layout, compiled, cache.reporter)
    plan = replace(plan, patches=tuple(checker.checked(p, tree_without) for p in plan.patches))

    own, linkages = _op_package(plan, layout, compiled.timings.jobs, cache)
    needed = (name for linkage in linkages for name in linkage.needed)
    record = make_record(plan, toolchain, libraries, compiled.stubbed, needed)
    own[RECORD_FILE] = File(json.dumps(record, indent=1).encode())
    files = {f"{module_folder(recipe)}/{path}": file for path, file in own.items()}
    for library in libraries[1:]:
        path = f"{module_folder(recipe, library.module)}/{MODULE_RECORD_FILE}"
        files[path] = File(json.dumps(module_record(record, plan, library)).encode())
    info = {SBOM_FILE: make_sbom(plan, toolchain)}
    if recipe.wheel.carry_inputs:
        info[INPUTS_FILE] = inputs_archive(plan, series)

    [draft] = layout.draft.glob("*.whl")
    glibc = glibc_for([*(library.linkage for library in libraries), *linkages])
    wheel = seal(draft, glibc, files, info, layout.scratch)
    schemas = tuple(sorted(qualified_schemas(record)))
    warnings = (*unbound, *fake_warnings(plan, operators))
    return Finished(wheel, layout.log, schemas, plan.patches, warnings)


def _op_package(plan: Plan, layout: Layout, jobs: int, cache: Cache) -> BuiltPackage:
    if not plan.op_package:
        return {}, []
    build, folder = backend_of(plan.recipe).packaging.build_op_package, layout.root / "op_package"
    with cache.reporter.step(f"{plan.recipe.name}: op package"):
        return build(plan.op_package, plan.sources.fork, folder, layout.log, jobs)


def _may_lack_operators(plan: Plan, compiled: Compiled) -> bool:
    """Whether code that was left out of the build could have contained an `m.def`."""
    if plan.modules != plan.recipe.modules or any(s.adds_bindings for s in compiled.stubbed):
        return True
    return any(f.defines for name, f in plan.recipe.features.items() if name not in plan.features)
