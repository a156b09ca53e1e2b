"""Writes a plan's project, and runs its compilers and the linker."""

import json
import math
import re
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from build_tools._backends.step import OBJECT
from build_tools._build.cmake_plan import cmake_plan, compile_database
from build_tools._build.compile.incremental import (
    StepResult,
    StepResults,
    check_cmake_files,
    record_cmake_files,
)
from build_tools._build.compile.jobs import choose_jobs
from build_tools._build.compile.pool import run_steps
from build_tools._build.compile.sccache import CacheUse, compile_cache
from build_tools._build.compile.schedule import Schedule
from build_tools._build.compile.shared_steps import SharedSteps
from build_tools._build.compile.steps import Steps, make_steps
from build_tools._build.context import Build
from build_tools._build.driver import build_environment, linker
from build_tools._build.layout import ABSENT_LIST, ATEN_LIST, library_name
from build_tools._build.link import absent
from build_tools._build.link.aten import generated_names
from build_tools._build.project import project_entries
from build_tools._build.timing.history import History
from build_tools._build.timing.progress import ProgressTracker
from build_tools._build.timing.timings import Timings, monitoring
from build_tools._sharing.store import Store
from build_tools._sources.local import COMPILE_DATABASE
from build_tools._sources.sync import Entry, sync
from build_tools._toolchains import aten, diagnostics
from build_tools._util import BuildError, InputError, counted, listing
from build_tools._util.files import (
    fingerprint,
    read_checked_json,
    utf8_name,
    write_checked_json,
    write_whole,
)
from build_tools._util.machine import read_resources

_OF_PYTHON_OBJECTS = re.compile(r"_Z(T[IV])?N[KRO]*8pybind11")  # a mangled name in that namespace


@dataclass(frozen=True)
class Compiled:
    steps: Steps
    stubbed: list[absent.AbsentFunction]
    timings: Timings
    cache_use: CacheUse
    results: Mapping[str, StepResult]  # by a step's folder
    unpinned: tuple[str, ...]  # what was read besides the snapshot and the toolchain
    ran: tuple[str, ...]  # the titles of the steps that were not up to date


def compile_plan(
    build: Build,
    wanted_jobs: tuple[int, str] | None,
    sccache: Path | None,
    store: Store | None = None,
) -> Compiled:
    plan, cache = build.plan, build.cache
    shutil.rmtree(build.scratch, ignore_errors=True)
    build.scratch.mkdir(parents=True)
    build.objects.mkdir(exist_ok=True)
    build.log.write_bytes(b"")
    steps = make_steps(build.as_compiled)
    history = History(cache.kind_folder("timings") / f"{fingerprint(plan.recipe.wheel.name)}.json")
    memory = list(map(history.memory_gb, steps.all))
    resources = read_resources()
    jobs = choose_jobs(memory, resources, wanted_jobs, build.reporter)
    targets = f" for {listing(plan.archs)}" if plan.archs else ""
    title = f"compile {counted(len(plan.units), 'unit')}{targets}, {counted(jobs, 'job')}"
    with build.reporter.step(f"{plan.recipe.name}: {title}"):
        runner = _Runner(build, steps, history, jobs, store)
        if not wanted_jobs:
            runner.memory_gb = resources.memory_gb
        environment, server_log = build_environment(build), build.root / "sccache.log"
        with (
            compile_cache(sccache, cache, environment, server_log, store) as use,
            monitoring(build.objects) as monitor,
        ):
            stubbed = runner.compile_and_link(use.variables)
        steps, results = runner.steps, runner.checked_results()
        timings = monitor.timings([step for step in steps.all if step.folder in runner.ran], jobs)
        history.save(timings)
        runner.shared.share(runner.ran)
    unpinned = (name for s in steps.all for name in runner.results.unpinned(s, results[s.folder]))
    ran = tuple(step.title for step in steps.all if step.folder in runner.ran)
    return Compiled(steps, stubbed, timings, use, results, tuple(dict.fromkeys(unpinned)), ran)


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


class _Runner:
    def __init__(
        self, build: Build, steps: Steps, history: History, jobs: int, store: Store | None
    ) -> None:
        self.build, self.history, self.jobs, self._store = build, history, jobs, store
        self.memory_gb = math.inf  # for all running steps together
        self.ran: set[str] = set()  # the folders of the steps that had to run
        self._stubbed: list[absent.AbsentFunction] = []
        self._generated: dict[str, str] = {}
        self._of_objects: list[str] = []  # undefined symbols of the bridge's Python objects
        self._write_project(steps)

    def _write_project(self, steps: Steps) -> None:
        self.steps, build = steps, self.build
        plan, toolchain = build.translated.plan, build.toolchain
        self.staged = _with_wheel_names(project_entries(plan, toolchain)) | steps.sources
        self.results = StepResults(steps.all, build, self.staged)
        self.shared = SharedSteps(self._store, self.results, build)
        self.staged.update(self.results.entries())
        sync(build.project, self.staged)
        database = compile_database(plan, toolchain, build.objects / steps.all[-1].folder)
        write_whole(build.objects / COMPILE_DATABASE, json.dumps(database).encode())

    def compile_and_link(self, variables: Mapping[str, str]) -> list[absent.AbsentFunction]:
        """Only a link shows which ATen functions, Python objects and left-out units are in use, so
        it may run again with those. `develop` starts from what its last link needed."""
        build, saved = self.build, self.build.root / "undefined-symbols.json"
        if build.development and (remembered := read_checked_json(saved)):
            for symbols in filter(None, remembered):
                with suppress(BuildError):  # such a function may be gone, or compiled by now
                    self._supply(symbols)
        while (output := self._run(variables)) is not None:
            symbols = [s for s in diagnostics.undefined_symbols(output) if s not in self._supplied]
            if not symbols:
                error = diagnostics.first_error(output, shutil.disk_usage(build.root).free)
                cause = diagnostics.shortened(build.as_in_recipe(error))
                if advice := build.backend.compiler.advice(error, build.recipe):
                    cause += f"\n{advice}"
                raise BuildError(f"compiling {build.recipe.name} failed:\n{cause}", build.log)
            self._supply(symbols)
        if build.development:
            write_checked_json(saved, [self._of_objects[:1], self._supplied])
        return self._stubbed

    @property
    def _supplied(self) -> list[str]:
        return [*self._generated, *(item.function.symbol for item in self._stubbed)]

    def _supply(self, symbols: list[str]) -> None:
        plan, build = self.build.plan, self.build
        self._generated |= generated_names(symbols, build.toolchain)
        others = [symbol for symbol in symbols if symbol not in self._generated]
        if not self._of_objects and (found := list(filter(_OF_PYTHON_OBJECTS.match, symbols))):
            self._of_objects, others = found, []  # that part may define the others too
            self._write_project(make_steps(build.as_compiled, with_objects=True))
        self._stage(ATEN_LIST, aten.demand_list(set(self._generated.values())))
        if others:
            self._explain_by_backend(others)
            stubs = absent.attribute(others, plan, build.toolchain.compilers.cxxfilt, build.log)
            for item in stubs:
                build.reporter.note(item.consequence)
            self._stubbed += stubs
        self._stage(ABSENT_LIST, absent.stub_list(self._stubbed, plan))

    def _explain_by_backend(self, undefined: list[str]) -> None:
        on_device = (s for s in self.steps.all if any(unit.archs for unit in s.units))
        paths = {step.title: self.build.objects / step.folder / OBJECT for step in on_device}
        objects = {title: path for title, path in paths.items() if path.exists()}
        if cause := self.build.backend.linker.explain_undefined(undefined, objects):
            raise BuildError(f"linking failed: {cause}", self.build.log)

    def checked_results(self) -> dict[str, StepResult]:
        """Fails if the project's files changed while the compilers ran."""
        found = {step.folder: self.results.result(step) for step in self.steps.all}
        changed = sync(self.build.project, self.staged)
        if changed := changed or [folder for folder, result in found.items() if result is None]:
            raise BuildError(
                f"{listing(changed, 3)} in {self.build.root} changed during the build. "
                "That folder holds copies: edit the fork itself, and build again."
            )
        return {folder: result for folder, result in found.items() if result}

    def _run(self, variables: Mapping[str, str]) -> str | None:
        build = self.build
        stale = self.shared.fetch(self.results.remove_stale(self.jobs, build.reporter))
        self.ran.update(step.folder for step in stale)
        for_cmake = cmake_plan(build.plan, build.toolchain, self.steps)
        self._stage("plan.json", json.dumps(for_cmake, indent=1).encode())
        check_cmake_files(build)
        # Linked every time, since nothing records which libraries the linker read.
        for name in ("libbridge.a", *(library_name(build.recipe, m) for m in build.plan.modules)):
            (build.objects / name).unlink(missing_ok=True)
        jobs = [*map(self.history.job, stale)]
        schedule = Schedule(jobs, self.jobs, self.memory_gb)
        tracker = ProgressTracker(stale, jobs, self.jobs, all(map(self.history.has, stale)))
        with linker(build, self.jobs) as link:
            environment = {**build_environment(build), **variables}
            if (failure := run_steps(build, stale, schedule, tracker, environment)) is not None:
                return failure
            output = link()
        build.reporter.progress(tracker.linked())
        # A configure step that failed half way must not fail the next run too.
        if output is None or "FAILED: " in output:
            record_cmake_files(build)
        return output

    def _stage(self, name: str, content: bytes) -> None:
        self.staged[name] = content
        (self.build.project / name).write_bytes(content)
