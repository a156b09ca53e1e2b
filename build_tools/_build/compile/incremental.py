"""Decides by content, never by a file's time, which results in a build folder are up to date.

A step's result is kept if its commands, every file that it read and its outputs are unchanged.
If an include could now find another file, the step is preprocessed again to check.
"""

import itertools
import json
import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

from build_tools._backends.step import Step
from build_tools._build.compile.read_files import Digests, include_listing
from build_tools._build.compile.step_file import LAUNCHER, launcher_code, step_file, step_settings
from build_tools._build.context import Build
from build_tools._build.driver import build_environment
from build_tools._build.layout import BINDING, FORK
from build_tools._sources.local import COMPILE_DATABASE
from build_tools._sources.sync import Entry
from build_tools._util import Reporter, counted, log
from build_tools._util.checksums import checksums
from build_tools._util.files import read_checked_json, write_checked_json
from build_tools._util.process import attempt

_RESULT = "result.json"
_CMAKE_CHECKSUMS = "cmake-checksums.json"
_FOR_THIS_MACHINE = re.compile(r"-m(arch|cpu|tune)=native")
_STEP_FOLDER = re.compile(r".*-[0-9a-f]{10}(\.\w+)?")


@dataclass(frozen=True)
class StepResult:
    """As children/step.py records it."""

    id: str
    listing: str
    read: Mapping[str, str]  # SHA-256 by path, as seen from a step's folder
    embedded: Sequence[str]  # the SHA-256 of those that the assembler read
    knows_all_read: bool
    preprocessed: str | None  # its SHA-256; None if the compiler reads more than that shows
    outputs: Mapping[str, str]


class StepResults:
    def __init__(self, steps: Sequence[Step], build: Build, staged: Mapping[str, Entry]) -> None:
        self.steps, self._build, toolchain = steps, build, build.toolchain
        self._settings = {step.folder: step_settings(step, toolchain) for step in steps}
        # No include names a batch's file, which an edit to one of its units may rename.
        batches = {step.source for step in steps if len(step.units) > 1}
        staged = {name: entry for name, entry in staged.items() if name not in batches}
        self._of_units = include_listing(staged, ("bridge/", f"{FORK}/", f"{BINDING}/"))
        self._of_bridge = include_listing(staged, ("bridge/",))
        folders = (build.project, *toolchain.folders)
        self._pinned = tuple(f"{folder.resolve()}/" for folder in folders)
        self._real_paths: dict[str, str] = {}

    def entries(self) -> Iterator[tuple[str, bytes]]:
        """The files that the project needs to run the steps."""
        yield LAUNCHER, launcher_code()
        for step in self.steps:
            yield step_file(step), json.dumps(self.settings(step), indent=1).encode()

    def settings(self, step: Step) -> dict[str, Any]:
        return {**self._settings[step.folder], "listing": self._listing(step)}

    def result(self, step: Step) -> StepResult | None:
        found = read_checked_json(self._build.objects / step.folder / _RESULT)
        is_current = found and found["id"] == self._settings[step.folder]["id"]
        return StepResult(**found) if is_current else None

    def remove_stale(self, jobs: int, reporter: Reporter) -> list[Step]:
        """Returns the steps that must run."""
        digests, unsure = Digests(), []
        reasons = {step.folder: self._why_stale(step, digests) for step in self.steps}
        for step in (step for step in self.steps if not reasons[step.folder]):
            result = self.result(step)
            assert result
            if result.listing != self._listing(step) or any(self.unpinned(step, result)):
                reasons[step.folder] = "an include may now find another file"
                unsure += [step] if result.preprocessed else []
        if unsure:
            reporter.note(f"checking which headers {counted(len(unsure), 'step')} would now read")
        with ThreadPoolExecutor(jobs) as pool:
            for step in itertools.compress(unsure, pool.map(self._recheck, unsure)):
                reasons[step.folder] = None
        needs = {step.folder: step.depends_on for step in self.steps}
        for folder in TopologicalSorter(needs).static_order():
            reasons[folder] = next(filter(None, map(reasons.get, (folder, *needs[folder]))), None)
        stale = []
        for step in self.steps:
            if reason := reasons[step.folder]:
                log.debug("%s will be compiled, because %s", step.title, reason)
                _remove(self._build.objects / step.folder)
                stale.append(step)
            else:
                log.debug("%s is up to date, because nothing that it reads has changed", step.title)
        return stale

    def unpinned(self, step: Step, result: StepResult) -> Iterator[str]:
        """What the step depends on besides the snapshot and the toolchain."""
        if not result.knows_all_read:
            yield "files that its compiler does not list"
        yield from self._settings[step.folder]["paths_in_flags"]
        if any(_FOR_THIS_MACHINE.search(word) for command in step.commands for word in command):
            yield "this machine's processor"
        yield from (n for n in result.read if not self._real_path(step, n).startswith(self._pinned))

    def is_portable(self, step: Step, result: StepResult) -> bool:
        """Whether it is right, with no further check, wherever the same files are read."""
        return result.listing == self._listing(step) and not any(self.unpinned(step, result))

    def hashes(self, step: Step, names: Iterable[str], digests: Digests) -> dict[str, str] | None:
        """As in a result's `read`. None unless all are files of the snapshot or the toolchain."""
        found = {}
        for name in names:
            path = self._real_path(step, name)
            if not (digest := path.startswith(self._pinned) and digests[path]):
                return None
            found[name] = digest
        return found

    def restore(self, step: Step, result: StepResult, outputs: Mapping[str, bytes]) -> None:
        """Leaves the folder of a stale step as if the step had run."""
        folder = self._build.objects / step.folder
        folder.mkdir()
        for name, content in outputs.items():
            (folder / name).write_bytes(content)
        write_checked_json(folder / _RESULT, asdict(result))

    def _listing(self, step: Step) -> str:
        return self._of_units if step.units else self._of_bridge

    def _real_path(self, step: Step, name: str) -> str:
        if name not in self._real_paths:
            folder, slash, file = name.rpartition("/")  # thousands of headers share few folders
            if folder + slash not in self._real_paths:
                whole = self._build.objects / step.folder / (folder + slash)
                self._real_paths[folder + slash] = os.path.realpath(whole)
            path = f"{self._real_paths[folder + slash]}/{file}"
            self._real_paths[name] = os.path.realpath(path) if Path(path).is_symlink() else path
        return self._real_paths[name]

    def _why_stale(self, step: Step, digests: Digests) -> str | None:
        if (result := self.result(step)) is None:
            return "it has not been compiled with these commands"
        if not result.knows_all_read:
            return "its compiler does not list every file that it reads"
        folder = self._build.objects / step.folder
        files = {self._real_path(step, name): digest for name, digest in result.read.items()}
        files |= {str(folder / name): digest for name, digest in result.outputs.items()}
        return next((f"{p} has changed" for p, known in files.items() if digests[p] != known), None)

    def _recheck(self, step: Step) -> bool:
        project = self._build.project
        command = (sys.executable, "-S", project / LAUNCHER, project / step_file(step))
        environment = build_environment(self._build)
        done = attempt([*map(str, command), "--recheck"], cwd=self._build.objects, env=environment)
        return done.returncode == 0 and self.result(step) is not None


def check_cmake_files(build: Build) -> None:
    """Removes all of CMake's own files unless they are as `record_cmake_files` last saw them."""
    recorded = read_checked_json(build.root / _CMAKE_CHECKSUMS)
    (build.root / _CMAKE_CHECKSUMS).unlink(missing_ok=True)
    with suppress(OSError):
        if recorded == checksums(build.objects, _is_cmake_file):
            return
    for path in build.objects.iterdir():
        if _is_cmake_file(path.name):
            _remove(path)


def record_cmake_files(build: Build) -> None:
    write_checked_json(build.root / _CMAKE_CHECKSUMS, checksums(build.objects, _is_cmake_file))


def _is_cmake_file(name: str) -> bool:
    return name != COMPILE_DATABASE and not _STEP_FOLDER.fullmatch(name)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
