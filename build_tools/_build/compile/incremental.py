"""Decides by content, never by a file's time, which results in a build folder are still right.

A step's result stands if its commands, every file that it read and its outputs are unchanged. An
include may find another file even so. Whenever that is possible, the preprocessor is asked.
"""

import os
import re
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from build_tools._build.compile.commands import machine_folders
from build_tools._build.compile.steps import LAUNCHER, Step, launcher_code
from build_tools._build.driver import build_environment
from build_tools._build.layout import BINDING, FORK, Layout
from build_tools._sources.sync import Entry, Link, entry_digest
from build_tools._toolchains.model import Toolchain
from build_tools._util.checksums import checksums
from build_tools._util.files import (
    file_sha256,
    fingerprint,
    read_checked_json,
    sha256,
    write_checked_json,
)
from build_tools._util.process import attempt
from build_tools._util.reporter import Reporter
from build_tools._util.text import counted

COMPILE_DATABASE = "compile_commands.json"
_RESULT = "result.json"
_CMAKE_CHECKSUMS = "cmake-checksums.json"
_STEP_FOLDER = re.compile(r".*-[0-9a-f]{10}(\.compute_\w+)?")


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
    def __init__(self, layout: Layout, toolchain: Toolchain, staged: Mapping[str, Entry]) -> None:
        self._layout = layout
        self._of_units = _listing(staged, ("bridge/", f"{FORK}/", f"{BINDING}/"))
        self._of_bridge = _listing(staged, ("bridge/",))
        folders = (layout.project, *machine_folders(toolchain))
        self._pinned = tuple(f"{folder.resolve()}/" for folder in folders)
        self._real_paths: dict[str, str] = {}

    def entries(self, steps: Sequence[Step]) -> dict[str, bytes]:
        """What the project needs to run those steps."""
        descriptions = {s.description_file: s.description(self._listing(s)) for s in steps}
        return {LAUNCHER: launcher_code(), **descriptions}

    def result(self, step: Step) -> StepResult | None:
        found = read_checked_json(self._layout.objects / step.folder / _RESULT)
        return StepResult(**found) if found and found["id"] == step.id else None

    def remove_stale(self, steps: Sequence[Step], jobs: int, reporter: Reporter) -> list[Step]:
        """Returns the steps that must run."""
        digests = _Digests()
        kept, doubtful = set(), []
        for step in steps:
            result = self.result(step)
            if result is None or not self._is_unchanged(step, result, digests):
                continue
            if result.listing == self._listing(step) and not any(self.unpinned(step, result)):
                kept.add(step.folder)
            elif result.preprocessed:
                doubtful.append(step)
        if doubtful:
            reporter.note(f"checking which headers {counted(len(doubtful), 'step')} would now read")
        with ThreadPoolExecutor(jobs) as pool:
            kept.update(
                s.folder
                for s, same in zip(doubtful, pool.map(self._recheck, doubtful), strict=True)
                if same
            )
        stale = [step for step in steps if not {step.folder, *step.after} <= kept]
        for step in stale:
            _remove(self._layout.objects / step.folder)
        return stale

    def unpinned(self, step: Step, result: StepResult) -> Iterator[str]:
        """What the step depends on besides the snapshot and the toolchain."""
        if not result.knows_all_read:
            yield "files that its compiler does not list"
        yield from step.paths_in_flags
        yield from (n for n in result.read if not self._real_path(step, n).startswith(self._pinned))

    def _listing(self, step: Step) -> str:
        return self._of_units if step.units else self._of_bridge

    def _real_path(self, step: Step, name: str) -> str:
        if name not in self._real_paths:
            self._real_paths[name] = os.path.realpath(self._layout.objects / step.folder / name)
        return self._real_paths[name]

    def _is_unchanged(self, step: Step, result: StepResult, digests: "_Digests") -> bool:
        folder = self._layout.objects / step.folder
        return (
            result.knows_all_read
            and all(digests[self._real_path(step, n)] == d for n, d in result.read.items())
            and all(digests[str(folder / name)] == d for name, d in result.outputs.items())
        )

    def _recheck(self, step: Step) -> bool:
        project = self._layout.project
        command = (sys.executable, "-S", project / LAUNCHER, project / step.description_file)
        environment = build_environment(self._layout)
        done = attempt([*map(str, command), "--recheck"], cwd=self._layout.objects, env=environment)
        return done.returncode == 0 and self.result(step) is not None


class _Digests(dict[str, str | None]):
    """Most steps read the same headers."""

    def __missing__(self, path: str) -> str | None:
        self[path] = None
        with suppress(OSError):
            self[path] = file_sha256(Path(path)) if Path(path).is_file() else None
        return self[path]


def _listing(staged: Mapping[str, Entry], folders: tuple[str, ...]) -> str:
    """Changes whenever an include could go another way although no file that was read changed.

    That takes another name or link, or another pair of equal files: under `#pragma once`, gcc
    skips the second, and leaves it out of the depfile.
    """
    links: dict[str, str] = {}
    by_content: dict[str, list[str]] = {}
    for name, entry in sorted(item for item in staged.items() if item[0].startswith(folders)):
        if isinstance(entry, Link):
            links[name] = entry.target
        else:
            digest = entry_digest(entry)
            by_content.setdefault(name if digest == sha256(b"") else digest, []).append(name)
    return fingerprint(links, list(by_content.values()))


def check_cmake_files(layout: Layout) -> None:
    """Removes all of CMake's own files unless they are as `record_cmake_files` last saw them."""
    recorded = read_checked_json(layout.root / _CMAKE_CHECKSUMS)
    (layout.root / _CMAKE_CHECKSUMS).unlink(missing_ok=True)
    with suppress(OSError):
        if recorded == checksums(layout.objects, _is_cmake_file):
            return
    for path in layout.objects.iterdir():
        if _is_cmake_file(path.name):
            _remove(path)


def record_cmake_files(layout: Layout) -> None:
    write_checked_json(layout.root / _CMAKE_CHECKSUMS, checksums(layout.objects, _is_cmake_file))


def _is_cmake_file(name: str) -> bool:
    return name != COMPILE_DATABASE and not _STEP_FOLDER.fullmatch(name)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
