"""Finds applied patches whose lines compile for no selected arch.

The units that read a patched file are preprocessed with and without the patch, once for the host
and once for each arch. If nothing differs, the patch did nothing to this wheel.
"""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from build_tools._build.layout import Layout, staged_path
from build_tools._build.preprocess import Preprocessor
from build_tools._build.run import Compiled
from build_tools._cpp import HEADER_ENDINGS
from build_tools._errors import BuildError
from build_tools._files import file_sha256, fingerprint, write_whole
from build_tools._patches.apply import PatchResult
from build_tools._plan.model import Plan, Unit
from build_tools._plan.units import is_unit
from build_tools._process import run
from build_tools._report import Reporter
from build_tools._sources.tree import Tree
from build_tools._toolchains.model import Toolchain

# The fork with every patch but the named one; None if the others depend on it.
TreeWithout = Callable[[str], Tree | None]

NO_EFFECT = "it applies, but changes no code that compiles for the selected archs"


def is_preprocessed(patch: PatchResult, plan: Plan) -> bool:
    """Whether all that it changes reaches the wheel through a compiler."""
    only_code = all(is_unit(file) or file.endswith(HEADER_ENDINGS) for file in patch.files)
    return only_code and not set(plan.python_files.values()).intersection(patch.files)


class EffectChecker:
    def __init__(
        self,
        plan: Plan,
        toolchain: Toolchain,
        layout: Layout,
        libraries: Sequence[Path],
        compiled: Compiled,
        reporter: Reporter,
    ) -> None:
        self._plan = plan
        self._preprocessor = Preprocessor(toolchain, layout, compiled.timings.jobs)
        self._steps = compiled.steps.all
        self._layout = layout
        self._libraries = libraries
        self._reporter = reporter

    def checked(self, patch: PatchResult, tree_without: TreeWithout) -> PatchResult:
        if patch.status != "applied" or not is_preprocessed(patch, self._plan):
            return patch
        series = [(other.name, other.sha256) for other in self._plan.patches]
        linked = list(map(file_sha256, self._libraries))
        key = fingerprint(patch.name, series, linked, self._plan.archs)
        verdict = self._layout.root / "patch-effects" / key
        if not verdict.exists():
            with self._reporter.step(f"{self._plan.recipe.name}: the effect of {patch.name}"):
                write_whole(verdict, b"yes" if self._has_effect(patch, tree_without) else b"no")
        if verdict.read_bytes() == b"yes":
            return patch
        return replace(patch, status="no-effect", detail=NO_EFFECT)

    def _has_effect(self, patch: PatchResult, tree_without: TreeWithout) -> bool:
        if any(file not in self._plan.sources.fork.file_set for file in patch.files):
            return True  # a deleted file may have been a unit
        readers = self._readers(patch.files)
        if not readers:
            return False
        unpatched = tree_without(patch.name)
        return unpatched is None or bool(self._preprocessor.first_difference(readers, unpatched))

    def _readers(self, files: Sequence[str]) -> list[Unit]:
        """The units that Ninja saw read any of `files`."""
        settings = (self._layout.objects / "CMakeCache.txt").read_text()
        [ninja] = re.findall(r"^CMAKE_MAKE_PROGRAM:\w+=(.*)$", settings, re.MULTILINE)
        listing = run([ninja, "-t", "deps"], cwd=self._layout.objects, failure=BuildError)
        patched = {self._real(staged_path(file)) for file in files}
        names = {Path(path).name for path in patched} | {Path(file).name for file in files}
        by_object = {path: step.units for step in self._steps for path in step.paths}
        readers: dict[Unit, None] = {}
        for block in listing.split("\n\n"):
            heading, *paths = (line.strip() for line in block.split("\n"))
            read = {self._real(path) for path in paths if Path(path).name in names}
            if read & patched:
                readers |= dict.fromkeys(by_object.get(heading.partition(":")[0], ()))
        return list(readers)

    def _real(self, path: str) -> str:
        return os.path.realpath(self._layout.project / path)
