"""Lays a plan out, and runs its compilers and the linker."""

import json
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from build_tools._build import absent, diagnostics
from build_tools._build.cmake_plan import cmake_plan, compile_database
from build_tools._build.compile_cache import CacheUse, compile_cache
from build_tools._build.driver import build_environment, run_backend
from build_tools._build.jobs import choose_jobs
from build_tools._build.layout import ABSENT_LIST, Layout
from build_tools._build.progress import ProgressTracker
from build_tools._build.project import project_entries, step_entries
from build_tools._build.steps import Steps, make_steps
from build_tools._build.sync import sync
from build_tools._build.timings import History, Timings, watching
from build_tools._cache import Cache
from build_tools._errors import BuildError
from build_tools._files import fingerprint, write_whole
from build_tools._machine import read_resources
from build_tools._plan.model import Plan
from build_tools._report import Reporter
from build_tools._text import counted, listing
from build_tools._toolchains.model import Toolchain


@dataclass(frozen=True)
class Compiled:
    steps: Steps
    stubbed: list[absent.AbsentFunction]
    timings: Timings
    cache_use: CacheUse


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
    layout.log.write_bytes(b"")
    environment = build_environment(layout)
    steps = make_steps(plan, toolchain, environment)
    history = History(cache.root / "timings" / f"{fingerprint(plan.recipe.wheel.name)}.json")
    memory = list(map(history.memory_gb, steps.all))
    jobs = choose_jobs(memory, read_resources(), wanted_jobs, reporter)
    targets = f" for {listing(plan.archs)}" if plan.archs else ""
    title = f"compile {counted(len(plan.units), 'unit')}{targets}, {counted(jobs, 'job')}"
    with reporter.step(f"{plan.recipe.name}: {title}"):
        if steps.unsplit:
            reporter.warn(f"nvcc compiles {listing(steps.unsplit, 3)} whole, and so uncached")
        for_cmake = cmake_plan(plan, toolchain, steps, history.longest_first(steps.all))
        sync(layout.project, project_entries(plan, toolchain) | step_entries(steps, for_cmake))
        database = compile_database(plan, toolchain, layout.objects / steps.all[-1].folder)
        write_whole(layout.objects / "compile_commands.json", json.dumps(database).encode())
        expected = {step.title: history.seconds(step) for step in steps.all}
        with (
            compile_cache(sccache, cache, environment, layout.root / "sccache.log") as use,
            watching(layout.objects) as watch,
        ):
            runner = _Runner(layout, expected, jobs, use.variables, reporter)
            stubbed = runner.compile_and_link(plan, toolchain)
        timings = watch.timings(steps.all, jobs)
        history.save(timings)
    return Compiled(steps, stubbed, timings, use)


@dataclass(frozen=True)
class _Runner:
    layout: Layout
    expected: Mapping[str, float]
    jobs: int
    variables: Mapping[str, str]
    reporter: Reporter

    def compile_and_link(self, plan: Plan, toolchain: Toolchain) -> list[absent.AbsentFunction]:
        """Only a link tells which functions of left-out units are called, so it may take two."""
        layout = self.layout
        stubbed: list[absent.AbsentFunction] = []
        while (output := self._run()) is not None:
            known = {item.function.symbol for item in stubbed}
            symbols = [s for s in diagnostics.undefined_symbols(output) if s not in known]
            if not symbols:
                if "FAILED: " not in output:
                    self._forget_configuration()
                error = diagnostics.first_error(output, shutil.disk_usage(layout.root).free)
                cause = diagnostics.shortened(layout.as_in_recipe(error))
                raise BuildError(f"compiling {plan.recipe.name} failed:\n{cause}", layout.log)
            found = absent.attribute(symbols, plan, toolchain.compilers.cxxfilt, layout.log)
            for item in found:
                self.reporter.note(item.consequence)
            stubbed += found
            (layout.project / ABSENT_LIST).write_bytes(absent.stub_list(stubbed, plan))
        return stubbed

    def _run(self) -> str | None:
        tracker = ProgressTracker(self.expected)
        return run_backend(self.layout, tracker, self.jobs, self.variables, self.reporter)

    def _forget_configuration(self) -> None:
        """A configure step that failed half way must not fail the next run too. Objects stay."""
        for name in ("CMakeCache.txt", ".skbuild-info.json"):
            (self.layout.objects / name).unlink(missing_ok=True)
