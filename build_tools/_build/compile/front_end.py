"""Runs the compilers' front ends over a plan's units, with the flags of a build."""

import os
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from build_tools._build.compile.commands import Commands
from build_tools._build.context import Build
from build_tools._build.driver import build_environment
from build_tools._build.layout import BINDING, FORK, recipe_path, staged_path
from build_tools._build.project import project_entries
from build_tools._plan.model import Plan, Unit
from build_tools._sources.sync import Link, entry_digest, sync
from build_tools._toolchains import diagnostics
from build_tools._toolchains.compiler_errors import CompilerError, compiler_errors
from build_tools._toolchains.model import Toolchain
from build_tools._util import Cache, ToolchainError, log
from build_tools._util.files import fingerprint
from build_tools._util.process import Command, start
from build_tools._util.reporter import Progress

Result = tuple[Unit, list[CompilerError]]

_MOST_MISSING_HEADERS = 20  # in one unit


@contextmanager
def front_end(plan: Plan, toolchain: Toolchain, cache: Cache, jobs: int) -> Iterator["FrontEnd"]:
    """Its folder keeps only a mark for each unit that passed."""
    with cache.locked("builds", f"{plan.recipe.wheel.name}-{fingerprint('front end')}") as root:
        build = Build(root, plan, toolchain, cache)
        try:
            yield FrontEnd(build, jobs)
        finally:
            for folder in (build.project, build.scratch, build.hipify_folder):
                shutil.rmtree(folder, ignore_errors=True)


class FrontEnd:
    """Raises ToolchainError if a compiler fails for a reason that is not in the code."""

    def __init__(self, build: Build, jobs: int) -> None:
        self._build, self._jobs = build, jobs
        self._commands = Commands(build.recipe, build.toolchain)
        self._processes = _Processes(self._jobs)
        entries = {
            name: entry
            for name, entry in project_entries(build.translated.plan, build.toolchain).items()
            if not name.startswith("wheel/") and name != "pyproject.toml"
        }
        sync(build.project, entries)
        self._passed = build.root / "passed"
        for folder in (self._passed, build.scratch):
            folder.mkdir(exist_ok=True)
        # Every file counts, not only those that a unit read: a new one can change an include.
        self._inputs = fingerprint(
            {n: e.target if isinstance(e, Link) else entry_digest(e) for n, e in entries.items()},
            build.toolchain.packages,
        )

    def errors(self, units: Sequence[Unit]) -> Generator[Result, None, None]:
        """In the order of `units`. Closing the generator stops the compilers that still run."""
        return self._each(self._errors_of, units)

    def missing_headers(self, units: Sequence[Unit]) -> Generator[Result, None, None]:
        """Only preprocesses. Unlike a compiler, it goes on after a header that is missing."""
        return self._each(self._missing_headers_of, units)

    def _each(
        self, job: Callable[[Unit, Path], list[CompilerError]], units: Sequence[Unit]
    ) -> Generator[Result, None, None]:
        def in_own_folder(unit: Unit) -> Result:
            with tempfile.TemporaryDirectory(dir=self._build.scratch) as folder:
                return unit, job(self._build.translated.units[unit], Path(folder))

        self._processes, started = _Processes(self._jobs), time.monotonic()
        with ThreadPoolExecutor(self._jobs) as pool:
            try:
                for done, (unit, errors) in enumerate(pool.map(in_own_folder, units), start=1):
                    left = (time.monotonic() - started) / done * (len(units) - done)
                    title = f"{unit.source} fails" if errors else unit.source
                    estimate = left if done > self._jobs else None
                    self._build.reporter.progress(Progress(done, len(units), title, estimate))
                    yield unit, errors
            finally:
                pool.shutdown(wait=False, cancel_futures=True)
                self._processes.stop()

    def _errors_of(self, unit: Unit, folder: Path) -> list[CompilerError]:
        passes = self._passes(unit)
        if unit.language == "device":
            commands = self._build.backend.compiler.front_end_runs(passes)
        else:
            commands = [(*command, "-fsyntax-only") for command in passes]
        mark = self._passed / fingerprint(self._inputs, unit.source, commands)
        if mark.exists():
            log.debug("%s is not checked again, because it passed with these inputs", unit.source)
            return []
        for command in commands:
            if errors := self._run(command, unit, folder):
                return errors
        if self._build.toolchain.origin == "provisioned":  # the machine's own headers can change
            mark.touch()
        return []

    def _missing_headers_of(self, unit: Unit, folder: Path) -> list[CompilerError]:
        stand_ins = folder / "stand-ins"
        missing: list[CompilerError] = []
        for command in self._passes(unit):
            while len(missing) < _MOST_MISSING_HEADERS:
                errors = self._run((*command, "-E", f"-I{stand_ins}"), unit, folder)
                error = next((error for error in errors if error.missing_header), None)
                if error is None or error in missing:
                    break
                missing.append(error)
                header = Path(os.path.normpath(stand_ins / str(error.missing_header)))
                if header.is_relative_to(stand_ins):
                    with suppress(OSError):  # the same error then comes again, and ends the loop
                        header.parent.mkdir(parents=True, exist_ok=True)
                        header.touch()
        return missing

    def _passes(self, unit: Unit) -> list[tuple[str, ...]]:
        """Of a device unit, the host's and its newest arch's, which has the most code."""
        return [tuple(map(str, c)) for _, c in self._commands.preprocessor_passes(unit)][-2:]

    def _run(self, command: Command, unit: Unit, folder: Path) -> list[CompilerError]:
        build, source = self._build, staged_path(unit.source)
        environment = build_environment(build) | {"TMPDIR": str(folder)}
        whole = (*command, source, "-o", folder / "unit.out")
        status, output = self._processes.run(whole, build.project, environment)
        if status == 0:
            return []
        if _lacked_resources(status, output):
            raise ToolchainError(
                f"the compiler was killed or ran out of memory or disk space on {unit.source}. "
                "Free some, and run this again."
            )
        own = (f"{FORK}/", f"{BINDING}/")
        errors = compiler_errors(output, source, lambda path: path.startswith(own))
        if not errors:
            shown = diagnostics.shortened(output.strip()[-1000:])
            raise ToolchainError(f"the compiler ended with status {status} on {source}: {shown}")
        return list(map(self._as_in_recipe, errors))

    def _as_in_recipe(self, error: CompilerError) -> CompilerError:
        path, line = self._build.translated.original_place(recipe_path(error.path), error.line)
        return replace(error, path=path, line=line)


def _lacked_resources(status: int, output: str) -> bool:
    return status < 0 or (status > 0 and diagnostics.is_out_of_resources(output))


class _Processes:
    """The compilers that run now. Each has a process group, since nvcc starts programs itself."""

    def __init__(self, jobs: int) -> None:
        self._jobs, self._job_slots = jobs, threading.Semaphore(jobs)
        self._lock, self._retry_lock = threading.Lock(), threading.Lock()
        self._running: set[subprocess.Popen[bytes]] = set()
        self._is_stopped = False

    def run(self, command: Command, folder: Path, environment: dict[str, str]) -> tuple[int, str]:
        """A unit's memory is only a guess, so a compiler that runs out is tried again alone."""
        with self._job_slots:
            result = self._run(command, folder, environment)
        if self._jobs == 1 or not _lacked_resources(*result):
            return result
        with self._retry_lock, ExitStack() as all_slots:
            for _ in range(self._jobs):
                all_slots.enter_context(self._job_slots)
            return self._run(command, folder, environment)

    def _run(self, command: Command, folder: Path, environment: dict[str, str]) -> tuple[int, str]:
        with self._lock:
            if self._is_stopped:
                return -signal.SIGKILL, ""
            process = start(
                command,
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
            self._running.add(process)
        output, _ = process.communicate()
        with self._lock:
            self._running.remove(process)
        return process.returncode, output.decode(errors="replace")

    def stop(self) -> None:
        with self._lock:
            self._is_stopped = True
            for process in self._running:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
