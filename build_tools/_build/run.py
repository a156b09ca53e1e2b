"""Writes a plan's project, and runs its compilers and the linker."""

import json
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from build_tools._backends import backend_of
from build_tools._backends.protocol import StepContext
from build_tools._backends.step import OBJECT
from build_tools._build.cmake_plan import cmake_plan, compile_database
from build_tools._build.compile.incremental import (
    COMPILE_DATABASE,
    StepResult,
    StepResults,
    check_cmake_files,
    record_cmake_files,
)
from build_tools._build.compile.jobs import choose_jobs
from build_tools._build.compile.sccache import CacheUse, compile_cache
from build_tools._build.compile.steps import Steps, make_steps
from build_tools._build.driver import build_environment, run_backend
from build_tools._build.layout import ABSENT_LIST, Layout, library_name
from build_tools._build.link import absent
from build_tools._build.project import project_entries
from build_tools._build.timing.progress import ProgressTracker
from build_tools._build.timing.timings import History, Timings, monitoring
from build_tools._plan.model import Plan
from build_tools._sources.sync import Entry, sync
from build_tools._toolchains import diagnostics
from build_tools._toolchains.model import Toolchain
from build_tools._util.cache import Cache
from build_tools._util.errors import BuildError, InputError
from build_tools._util.files import fingerprint, utf8_name, write_whole
from build_tools._util.machine import read_resources
from build_tools._util.reporter import Reporter
from build_tools._util.text import counted, listing


@dataclass(frozen=True)
class Compiled:
    steps: Steps
    stubbed: list[absent.AbsentFunction]
    timings: Timings
    cache_use: CacheUse
    results: Mapping[str, StepResult]  # by a step's folder
    unpinned: tuple[str, ...]  # what was read besides the snapshot and the toolchain


def compile_plan(
    plan: Plan,
    toolchain: Toolchain,
    layout: Layout,
    wanted_jobs: tuple[int, str] | None,
    sccache: Path | None,
    cache: Cache,
) -> Compiled:
    reporter = cache.reporter
    shutil.rmtree(layout.scratch, ignore_errors=True)
    layout.scratch.mkdir(parents=True)
    layout.objects.mkdir(exist_ok=True)
    layout.log.write_bytes(b"")
    environment = build_environment(layout)
    steps = make_steps(plan, toolchain, StepContext(environment, toolchain.folders, reporter))
    history = History(cache.kind_folder("timings") / f"{fingerprint(plan.recipe.wheel.name)}.json")
    memory = list(map(history.memory_gb, steps.all))
    jobs = choose_jobs(memory, read_resources(), wanted_jobs, reporter)
    targets = f" for {listing(plan.archs)}" if plan.archs else ""
    title = f"compile {counted(len(plan.units), 'unit')}{targets}, {counted(jobs, 'job')}"
    with reporter.step(f"{plan.recipe.name}: {title}"):
        staged = _with_wheel_names(project_entries(plan, toolchain)) | steps.sources
        results = StepResults(steps.all, layout, toolchain, staged)
        staged.update(results.entries())
        sync(layout.project, staged)
        database = compile_database(plan, toolchain, layout.objects / steps.all[-1].folder)
        write_whole(layout.objects / COMPILE_DATABASE, json.dumps(database).encode())
        runner = _Runner(plan, toolchain, layout, steps, staged, results, history, jobs, reporter)
        with (
            compile_cache(sccache, cache, environment, layout.root / "sccache.log") as use,
            monitoring(layout.objects) as monitor,
        ):
            stubbed = runner.compile_and_link(use.variables)
        recorded = runner.checked_results()
        timings = monitor.timings([step for step in steps.all if step.folder in runner.ran], jobs)
        history.save(timings)
    unpinned = (name for s in steps.all for name in results.unpinned(s, recorded[s.folder]))
    return Compiled(steps, stubbed, timings, use, recorded, tuple(dict.fromkeys(unpinned)))


def _with_wheel_names(entries: Mapping[str, Entry]) -> dict[str, Entry]:
    renamed: dict[str, Entry] = {}
    for name, entry in entries.items():
        staged = utf8_name(name) if name.startswith("wheel/") else name
        if staged in renamed:
            raise InputError(
                f"two files would ship as {staged.removeprefix('wheel/')}, since names in a wheel "
                "must be UTF-8. Rename the one whose name is not, or put it in source.exclude."
            )
        renamed[staged] = entry
    return renamed


@dataclass(frozen=True)
class _Runner:
    plan: Plan
    toolchain: Toolchain
    layout: Layout
    steps: Steps
    staged: dict[str, Entry]
    results: StepResults
    history: History
    jobs: int
    reporter: Reporter
    ran: set[str] = field(default_factory=set)  # the folders of the steps that had to run

    def compile_and_link(self, variables: Mapping[str, str]) -> list[absent.AbsentFunction]:
        """Only a link shows which functions of left-out units are called, so it may run twice."""
        plan, layout = self.plan, self.layout
        stubbed: list[absent.AbsentFunction] = []
        while (output := self._run(variables)) is not None:
            known = {item.function.symbol for item in stubbed}
            symbols = [s for s in diagnostics.undefined_symbols(output) if s not in known]
            if not symbols:
                error = diagnostics.first_error(output, shutil.disk_usage(layout.root).free)
                cause = diagnostics.shortened(layout.as_in_recipe(error))
                raise BuildError(f"compiling {plan.recipe.name} failed:\n{cause}", layout.log)
            self._explain_by_backend(symbols)
            found = absent.attribute(symbols, plan, self.toolchain.compilers.cxxfilt, layout.log)
            for item in found:
                self.reporter.note(item.consequence)
            stubbed += found
            self._stage(ABSENT_LIST, absent.stub_list(stubbed, plan))
        return stubbed

    def _explain_by_backend(self, undefined: list[str]) -> None:
        on_device = (s for s in self.steps.all if any(unit.archs for unit in s.units))
        paths = {step.title: self.layout.objects / step.folder / OBJECT for step in on_device}
        objects = {title: path for title, path in paths.items() if path.exists()}
        linker = backend_of(self.plan.recipe).linker
        if cause := linker.explain_undefined(undefined, objects):
            raise BuildError(f"linking failed: {cause}", self.layout.log)

    def checked_results(self) -> dict[str, StepResult]:
        """Fails if the project's files changed while the compilers ran."""
        found = {step.folder: self.results.result(step) for step in self.steps.all}
        changed = sync(self.layout.project, self.staged)
        if changed := changed or [folder for folder, result in found.items() if result is None]:
            raise BuildError(
                f"{listing(changed, 3)} in {self.layout.root} changed during the build. "
                "That folder holds copies: edit the fork itself, and build again."
            )
        return {folder: result for folder, result in found.items() if result}

    def _run(self, variables: Mapping[str, str]) -> str | None:
        layout = self.layout
        stale = self.results.remove_stale(self.jobs, self.reporter)
        stale = self.history.longest_first(stale)
        self.ran.update(step.folder for step in stale)
        for_cmake = cmake_plan(self.plan, self.toolchain, self.steps, stale)
        self._stage("plan.json", json.dumps(for_cmake, indent=1).encode())
        check_cmake_files(layout)
        # Linked every time, since nothing records which libraries the linker read.
        for name in (
            "libbridge.a",
            *(library_name(self.plan.recipe, m) for m in self.plan.modules),
        ):
            (layout.objects / name).unlink(missing_ok=True)
        tracker = ProgressTracker({step.title: self.history.seconds(step) for step in stale})
        output = run_backend(layout, tracker, self.jobs, variables, self.reporter)
        # A configure step that failed half way must not fail the next run too.
        if output is None or "FAILED: " in output:
            record_cmake_files(layout)
        return output

    def _stage(self, name: str, content: bytes) -> None:
        self.staged[name] = content
        (self.layout.project / name).write_bytes(content)
