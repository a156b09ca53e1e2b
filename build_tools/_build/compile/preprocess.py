"""Whether the compilers would see different code in two versions of a fork."""

import hashlib
import re
import shutil
import string
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from build_tools._build.compile.commands import Commands
from build_tools._build.context import Build
from build_tools._build.driver import build_environment
from build_tools._build.layout import BINDING, FORK, staged_path
from build_tools._build.translation import translated
from build_tools._plan.model import Unit
from build_tools._sources.sync import sync, tree_entries
from build_tools._sources.tree import Tree
from build_tools._toolchains import diagnostics
from build_tools._util import BuildError
from build_tools._util.process import Command, attempt

# Line numbers and times would differ although no code does.
_PREPROCESS = ("-E", "-w", "-D__LINE__=0", "-D__TIME__=0", "-D__TIMESTAMP__=0")
_MARKER_OR_STRING = re.compile(rb'^# \d+ .*$|("(?:\\.|[^"\\\n])*")', re.MULTILINE)
_WHITESPACE = string.whitespace.encode()


class Preprocessor:
    def __init__(self, build: Build, jobs: int) -> None:
        self._commands = Commands(build.recipe, build.toolchain)
        self._build, self._jobs = build, jobs

    def first_difference(
        self, units: Sequence[Unit], unpatched: Tree, patched: Tree | None = None
    ) -> str | None:
        """Names a unit and an arch. `patched` is the staged project's fork unless given."""
        if not units:
            return None
        build = self._build
        after, new = self._staged("patched", patched or build.plan.sources.fork)
        try:
            before, old = self._staged("unpatched", unpatched)
        except BuildError:
            return "a file that hipify fails on"

        def difference(job: tuple[Unit, str, Command]) -> str | None:
            unit, where, command = job
            digest, error = self._digest((*command, staged_path(new[unit].source)), after)
            if error is not None and patched is None:
                raise BuildError(f"preprocessing {where} failed:\n{diagnostics.shortened(error)}")
            for_old = (*command, staged_path(old[unit].source))
            same = error is None and self._digest(for_old, before) == (digest, None)
            return None if same else where

        with ThreadPoolExecutor(self._jobs) as pool:
            try:
                jobs = (
                    (unit, where, (*command, *_PREPROCESS))
                    for unit in units
                    for where, command in self._commands.preprocessor_passes(
                        replace(new[unit], source=unit.source)
                    )
                )
                return next(filter(None, pool.map(difference, jobs)), None)
            finally:
                pool.shutdown(cancel_futures=True)

    def _staged(self, name: str, tree: Tree) -> tuple[Path, Mapping[Unit, Unit]]:
        """A project with that fork, and what is compiled there for each unit."""
        build, root = self._build, self._build.scratch / name
        if tree is build.plan.sources.fork:
            return build.project, build.translated.units
        plan = replace(build.plan, sources=replace(build.plan.sources, fork=tree))
        done = translated(plan, build.hipify_folder, build.toolchain, build.cache)
        sources = done.plan.sources
        shutil.rmtree(root, ignore_errors=True)
        sync(root, tree_entries(sources.fork, FORK) | tree_entries(sources.binding, BINDING))
        for path in build.project.iterdir():
            if path.name not in (FORK, BINDING):
                (root / path.name).symlink_to(path)
        return root, done.units

    def _digest(self, command: Command, root: Path) -> tuple[bytes, str | None]:
        result = attempt(command, cwd=root, env=build_environment(self._build))
        error = result.stderr.decode(errors="replace") if result.returncode else None
        return hashlib.sha256(_normalized(result.stdout)).digest(), error


def _normalized(preprocessed: bytes) -> bytes:
    """Without line markers, and without whitespace outside strings."""
    parts = _MARKER_OR_STRING.split(preprocessed)
    parts[::2] = (code.translate(None, _WHITESPACE) for code in parts[::2])
    return b"".join(filter(None, parts))
