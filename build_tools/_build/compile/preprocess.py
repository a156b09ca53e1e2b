"""Whether the compilers would see different code in two versions of a fork."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple

from build_tools._build.compile.code_digest import CodeDigests, Project, Runs
from build_tools._build.compile.commands import Commands
from build_tools._build.compile.read_files import include_listing
from build_tools._build.context import Build
from build_tools._build.layout import BINDING, FORK, staged_path
from build_tools._build.translation import translated
from build_tools._plan.model import Unit
from build_tools._sources.sync import sync, tree_entries
from build_tools._sources.tree import Tree
from build_tools._toolchains import diagnostics
from build_tools._util import BuildError
from build_tools._util.process import Command


class _Pass(NamedTuple):
    name: str
    with_patch: tuple[Command, Project]
    without_patch: tuple[Command, Project]


class Preprocessor:
    def __init__(self, build: Build, jobs: int, earlier: Runs | None = None) -> None:
        self._commands = Commands(build.recipe, build.toolchain)
        self._build, self._jobs = build, jobs
        self.digests = CodeDigests(build, earlier or {})

    def first_difference(
        self, units: Sequence[Unit], unpatched: Tree, patched: Tree | None = None
    ) -> str | None:
        """Names a unit and an arch. `patched` is the staged project's fork unless given."""
        if not units:
            return None
        after = self._staged("patched", patched or self._build.plan.sources.fork)
        try:
            before = self._staged("unpatched", unpatched)
        except BuildError:
            return "a file that hipify fails on"
        passes = [
            _Pass(name, _for(command, unit, after), _for(command, unit, before))
            for unit in units
            for name, command in self._commands.preprocessor_passes(
                replace(after.units[unit], source=unit.source)
            )
        ]
        # A pass that is remembered from the last build costs nothing, so those come first.
        remembered: list[_Pass] = []
        to_run: list[_Pass] = []
        for one in passes:
            is_remembered = all(self.digests.remembered(*side) for side in one[1:])
            (remembered if is_remembered else to_run).append(one)
        width = max(self._jobs // 2, 1)  # each pass is two runs
        rounds = [remembered, *(to_run[i : i + width] for i in range(0, len(to_run), width))]
        with ThreadPoolExecutor(self._jobs) as pool:
            for some in rounds:
                runs = [[pool.submit(self.digests.of, *side) for side in p[1:]] for p in some]
                for (name, *_), (new, old) in zip(some, runs, strict=True):
                    code, error = new.result()
                    if code is None and patched is None:
                        cause = diagnostics.shortened(error)
                        raise BuildError(f"preprocessing {name} failed:\n{cause}")
                    if code is None or code != old.result()[0]:
                        return name
        return None

    def _staged(self, name: str, tree: Tree) -> Project:
        build, root = self._build, self._build.root / name
        is_staged = tree is build.plan.sources.fork
        plan = replace(build.plan, sources=replace(build.plan.sources, fork=tree))
        done = (
            build.translated
            if is_staged
            else translated(plan, build.hipify_folder, build.toolchain, build.cache)
        )
        sources = done.plan.sources
        entries = tree_entries(sources.fork, FORK) | tree_entries(sources.binding, BINDING)
        if not is_staged:
            sync(root, entries)
            for path in build.project.iterdir():
                if path.name not in (FORK, BINDING):
                    (root / path.name).symlink_to(path)
        listing = include_listing(entries, ("",))
        return Project(build.project if is_staged else root, done.units, listing)


def _for(command: Command, unit: Unit, project: Project) -> tuple[Command, Project]:
    return (*command, staged_path(project.units[unit].source)), project
