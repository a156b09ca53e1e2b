"""Compiles a plan into a draft wheel and reads back what the library turned out to hold."""

import json
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from build_tools._build import absent, diagnostics
from build_tools._build.driver import run_backend
from build_tools._build.layout import ABSENT_LIST, Layout, module_folder
from build_tools._build.library import Library, glibc_for, read_library
from build_tools._build.op_package import BuiltPackage
from build_tools._build.operators import Operator, unbound_settings
from build_tools._build.patch_effect import EffectChecker, TreeWithout
from build_tools._build.project import project_entries
from build_tools._build.record import FURTHER_RECORD_FILE, further_record, make_record
from build_tools._build.seal import seal
from build_tools._build.selftest import fake_warnings
from build_tools._build.steps import compile_database, make_steps
from build_tools._build.sync import sync
from build_tools._errors import BuildError, InputError
from build_tools._files import write_whole
from build_tools._plan.model import Plan
from build_tools._report import Reporter
from build_tools._selftest.installed import RECORD_FILE
from build_tools._toolchains.model import Toolchain


@dataclass(frozen=True)
class Draft:
    path: Path
    plan: Plan  # with the patches' final statuses
    libraries: tuple[Library, ...]
    record: dict[str, Any]

    @property
    def operators(self) -> list[Operator]:
        return [operator for library in self.libraries for operator in library.operators]

    def seal_into(self, out: Path, package: BuiltPackage | None, info: Mapping[str, bytes]) -> Path:
        """`info` has more files for `.dist-info`."""
        files, linkages = (package.files, package.linkages) if package else ({}, ())
        declared = {f"lib{name}.so" for name in self.plan.recipe.library.libraries}
        declared.update(name for linkage in linkages for name in linkage.needed)  # CANN's
        record = json.dumps({**self.record, "declared_libraries": sorted(declared)}, indent=1)
        files = {**files, f"{module_folder(self.plan.recipe)}/{RECORD_FILE}": record.encode()}
        for library in self.libraries[1:]:
            path = f"{module_folder(self.plan.recipe, library.module)}/{FURTHER_RECORD_FILE}"
            files[path] = json.dumps(further_record(self.record, self.plan, library)).encode()
        glibc = glibc_for([*(library.linkage for library in self.libraries), *linkages])
        return seal(self.path, glibc, files, info, out)


def compile_draft(
    plan: Plan,
    toolchain: Toolchain,
    layout: Layout,
    jobs: int,
    tree_without: TreeWithout,
    reporter: Reporter,
) -> Draft:
    shutil.rmtree(layout.scratch, ignore_errors=True)
    layout.scratch.mkdir(parents=True)
    layout.log.write_bytes(b"")
    steps = make_steps(plan, toolchain)
    sync(layout.project, project_entries(plan, toolchain, steps))
    database = json.dumps(compile_database(steps, str(layout.objects)), indent=1)
    write_whole(layout.objects / "compile_commands.json", database.encode())
    stubbed = _compile_and_link(plan, toolchain, layout, jobs, reporter)

    libraries = tuple(read_library(plan.recipe, m, toolchain, layout) for m in plan.modules)
    operators = [operator for library in libraries for operator in library.operators]
    for problem in unbound_settings(plan.recipe, operators):
        if not _may_lack_operators(plan, stubbed):
            raise InputError(problem)
        reporter.warn(problem)
    for warning in fake_warnings(plan, operators):
        reporter.warn(warning)

    checker = EffectChecker(plan, toolchain, layout, [library.path for library in libraries], jobs)
    plan = replace(plan, patches=tuple(checker.checked(p, tree_without) for p in plan.patches))
    record = make_record(plan, toolchain, libraries, stubbed)
    [path] = layout.draft.glob("*.whl")
    return Draft(path, plan, libraries, record)


def _may_lack_operators(plan: Plan, stubbed: list[absent.AbsentFunction]) -> bool:
    """Whether something that was left out could have taken an `m.def` with it."""
    off = (feature for name, feature in plan.recipe.features.items() if name not in plan.features)
    lacks_bindings = plan.modules != plan.recipe.modules or any(s.adds_bindings for s in stubbed)
    return lacks_bindings or any(feature.defines for feature in off)


def _compile_and_link(
    plan: Plan, toolchain: Toolchain, layout: Layout, jobs: int, reporter: Reporter
) -> list[absent.AbsentFunction]:
    """Only a link can tell which functions of left-out units are called, so it may take two."""
    stubbed: list[absent.AbsentFunction] = []
    while (output := run_backend(layout, plan.units, jobs, reporter)) is not None:
        known = {item.function.symbol for item in stubbed}
        symbols = [s for s in diagnostics.undefined_symbols(output) if s not in known]
        if not symbols:
            if "FAILED: " not in output:
                _forget_configuration(layout)
            error = diagnostics.first_error(output, shutil.disk_usage(layout.root).free)
            cause = diagnostics.shortened(layout.as_in_recipe(error))
            raise BuildError(f"compiling {plan.recipe.name} failed:\n{cause}", layout.log)
        found = absent.attribute(symbols, plan, toolchain.compilers.cxxfilt, layout.log)
        for item in found:
            reporter.note(item.consequence)
        stubbed += found
        (layout.project / ABSENT_LIST).write_bytes(absent.stub_list(stubbed, plan))
    return stubbed


def _forget_configuration(layout: Layout) -> None:
    """A configure step that failed half way must not fail the next run too. Objects stay."""
    for name in ("CMakeCache.txt", ".skbuild-info.json"):
        (layout.objects / name).unlink(missing_ok=True)
