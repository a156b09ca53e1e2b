"""Finds applied patches whose lines compile for no selected arch.

The units that read a patched file are preprocessed with and without the patch, once for the host
and once for each arch. If nothing differs, the patch did nothing to this wheel.
"""

import hashlib
import os
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from build_tools._build.driver import build_environment
from build_tools._build.layout import FORK, Layout, staged_path
from build_tools._build.project import compile_flags
from build_tools._build.sync import sync, tree_entries
from build_tools._errors import BuildError
from build_tools._files import file_sha256, fingerprint, write_whole
from build_tools._patches.apply import PatchResult
from build_tools._plan.model import Plan, Unit
from build_tools._plan.units import is_unit
from build_tools._process import attempt, run
from build_tools._sources.tree import Tree
from build_tools._toolchains.model import Toolchain

# The fork with every patch but the named one; None if the others depend on it.
TreeWithout = Callable[[str], Tree | None]

_HEADERS = (".h", ".hh", ".hpp", ".hxx", ".cuh", ".inc", ".inl")
# Line numbers and times would differ although no code does.
_PREPROCESS = ("-E", "-w", "-D__LINE__=0", "-D__TIME__=0", "-D__TIMESTAMP__=0")
_NOISE = re.compile(rb"^# \d+ .*$|(\"(?:\\.|[^\"\\\n])*\")|\s", re.MULTILINE)


class EffectChecker:
    def __init__(
        self, plan: Plan, toolchain: Toolchain, layout: Layout, library: Path, jobs: int
    ) -> None:
        self._plan = plan
        self._toolchain = toolchain
        self._layout = layout
        self._library = library
        self._jobs = jobs

    def checked(self, patch: PatchResult, tree_without: TreeWithout) -> PatchResult:
        only_code = all(is_unit(file) or file.endswith(_HEADERS) for file in patch.files)
        shipped = set(self._plan.python_files.values())
        if patch.status != "applied" or not only_code or shipped.intersection(patch.files):
            return patch
        series = [(other.name, other.sha256) for other in self._plan.patches]
        key = fingerprint(patch.name, series, file_sha256(self._library), self._plan.archs)
        verdict = self._layout.root / "patch-effects" / key
        if not verdict.exists():
            write_whole(verdict, b"yes" if self._has_effect(patch, tree_without) else b"no")
        if verdict.read_bytes() == b"yes":
            return patch
        detail = "it applies, but changes no code that compiles for the selected archs"
        return replace(patch, status="no-effect", detail=detail)

    def _has_effect(self, patch: PatchResult, tree_without: TreeWithout) -> bool:
        if any(file not in self._plan.sources.fork.file_set for file in patch.files):
            return True  # a deleted file may have been a unit
        readers = self._readers(patch.files)
        if not readers:
            return False
        unpatched = tree_without(patch.name)
        if unpatched is None:
            return True
        other = self._layout.scratch / "unpatched"
        shutil.rmtree(other, ignore_errors=True)
        sync(other, tree_entries(unpatched, FORK))
        for path in self._layout.project.iterdir():
            if path.name != FORK:
                (other / path.name).symlink_to(path)
        commands = (command for unit in readers for command in self._commands(unit))
        with ThreadPoolExecutor(self._jobs) as pool:
            differs = any(pool.map(lambda command: self._differs(command, other), commands))
            pool.shutdown(cancel_futures=True)
        return differs

    def _readers(self, files: Sequence[str]) -> list[Unit]:
        """The units that Ninja saw read any of `files`."""
        settings = (self._layout.objects / "CMakeCache.txt").read_text()
        [ninja] = re.findall(r"^CMAKE_MAKE_PROGRAM:\w+=(.*)$", settings, re.MULTILINE)
        listing = run([ninja, "-t", "deps"], cwd=self._layout.objects, failure=BuildError)
        patched = {self._real(staged_path(file)) for file in files}
        names = {Path(path).name for path in patched} | {Path(file).name for file in files}
        by_path = {self._real(staged_path(unit.source)): unit for unit in self._plan.units}
        by_name = {Path(unit.source).name for unit in self._plan.units} | names
        readers: dict[str, Unit] = {}
        for block in listing.split("\n\n"):
            paths = (line.strip() for line in block.splitlines()[1:])
            read = {self._real(path) for path in paths if Path(path).name in by_name}
            if read & patched:
                readers |= {path: by_path[path] for path in read & by_path.keys()}
        return list(readers.values())

    def _real(self, path: str) -> str:
        return os.path.realpath(self._layout.project / path)

    def _commands(self, unit: Unit) -> Iterator[list[str | Path]]:
        compilers = self._toolchain.compilers
        flags = compile_flags(unit, self._toolchain, Path())
        rest = [*_PREPROCESS, staged_path(unit.source)]
        if unit.language != "device":
            yield [compilers.cxx, "-x", unit.language, *flags, *rest]
            return
        assert compilers.nvcc
        archs = [flag for flag in flags if flag.startswith("--generate-code=")]
        nvcc: list[str | Path] = [compilers.nvcc, "-ccbin", compilers.cxx, "-x", "cu"]
        nvcc += [flag for flag in flags if flag not in archs]
        yield from ([*nvcc, arch, *rest] for arch in archs)
        yield [*nvcc, archs[0], "-Xcompiler=-U__CUDA_ARCH__", *rest]

    def _differs(self, command: Sequence[str | Path], other: Path) -> bool:
        digests = set()
        for root in (self._layout.project, other):
            result = attempt(command, cwd=root, env=build_environment(self._layout))
            if result.returncode != 0:
                return True
            digests.add(hashlib.sha256(_NOISE.sub(rb"\1", result.stdout)).digest())
        return len(digests) > 1
