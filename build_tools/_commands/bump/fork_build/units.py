"""Merges the change in the fork's build into each unit's settings. groups.py writes the result.

The fork and the recipe may group their units differently, so each unit is merged by itself.
"""

import posixpath
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from build_tools._commands.add.propose import Draft
from build_tools._commands.bump.drift.compiled import Compiled, group_files
from build_tools._commands.bump.drift.moves import Moves, shared_length
from build_tools._commands.bump.fork_build.lists import (
    merged_value,
)
from build_tools._commands.bump.fork_build.record import Builds
from build_tools._commands.bump.fork_build.settings import (
    Settings,
    library_settings,
    merged_settings,
    unit_settings,
)
from build_tools._recipe.model import UnitSettings
from build_tools._util import globs, log
from build_tools._util.globs import PathIndex


class UnitName(NamedTuple):
    module: str
    source: str


@dataclass(frozen=True)
class MergedUnit:
    name: UnitName
    group: int | None  # the recipe's group that it is in, or that it takes after
    is_member: bool  # whether that group's globs are meant for it
    settings: Settings  # with the library's; only the keys that apply to its language
    language: str | None


@dataclass(frozen=True)
class MergedUnits:
    library: Settings  # before the check that every unit still has each item
    units: list[MergedUnit]  # those of the fork's build that the recipe compiles
    unwanted: dict[int, set[str]]  # by group: what its globs match, but it must not compile
    renamed: Mapping[str, str]  # the recipe's modules


def _forks_units(build: Draft) -> Iterator[tuple[UnitName, UnitSettings]]:
    recipe, index = build.recipe, PathIndex(build.tree.readable)
    for group in recipe.units:
        module = group.module or recipe.library.module
        paths = group_files(group, index, recipe.path_prefixes)
        yield from ((UnitName(module, path), group) for path in paths)


class _Ancestor(NamedTuple):
    """A unit of the old pin's build, by its new name."""

    forks: Settings
    forks_language: str | None
    group: int | None  # None if the recipe did not compile it


class UnitMerger:
    def __init__(self, builds: Builds, old: Compiled, now: Compiled, moves: Moves) -> None:
        """`now` has the same groups as `old`, with their paths followed to the new pin."""
        self._builds, self._old, self._now, self._moves = builds, old, now, moves
        self._recipe, self.notes = now.recipe, list[str]()
        # A module that the user has named differently keeps that name.
        self._renamed = {n: to for n, to in builds.renamed.items() if builds.modules.get(n) == n}
        self._names = {builds.renamed.get(n, n): own for n, own in builds.modules.items()}
        self._names |= {to: to for to in self._renamed.values()}
        self._matched = self._members(now, lambda path: path)
        self._compiled = self._members(old, lambda path: moves.new_path(path) or path)
        self._ancestors: dict[UnitName, _Ancestor] = {}
        self._library = self._followed(library_settings(builds.old.recipe))
        for (module, path), group in _forks_units(builds.old):
            own_module = self._own_name(builds.renamed.get(module, module))
            name = UnitName(own_module, moves.new_path(path) or path)
            settings = self._followed(unit_settings(builds.old.recipe, group, path))
            self._ancestors[name] = _Ancestor(settings, group.language, self._compiled.get(name))

    def _own_name(self, module: str) -> str:
        return self._names.get(module, module)

    def _members(self, compiled: Compiled, place: Callable[[str], str]) -> dict[UnitName, int]:
        members: dict[UnitName, int] = {}
        for index, group in enumerate(compiled.recipe.units):
            module = group.module or compiled.recipe.library.module
            module = self._renamed.get(module, module)
            members |= {UnitName(module, place(path)): index for path in compiled.units[index]}
        return members

    def _followed(self, settings: Settings) -> Settings:
        folders = filter(None, map(self._moves.new_folder, settings["include"]))
        return {**settings, "include": tuple(dict.fromkeys(folders))}

    def merge(self) -> MergedUnits:
        new = self._builds.new.recipe
        library = self._merged(self._library, library_settings(self._recipe), library_settings(new))
        forks = _forks_units(self._builds.new)
        wanted = {UnitName(self._own_name(module), path): group for (module, path), group in forks}
        units = []
        for name, group in wanted.items():
            if unit := self._unit(name, unit_settings(new, group, name.source), group.language):
                units.append(unit)
            elif name not in self._ancestors and name not in self._matched:
                path = name.source
                self.notes.append(f"the fork compiles the new {path}, which the recipe leaves out")
        # A group that has no unit of the fork's build is the user's own.
        covered = {ancestor.group for ancestor in self._ancestors.values()}
        unwanted: dict[int, set[str]] = {index: set() for index in covered if index is not None}
        for name, index in self._matched.items():
            is_users = name in self._compiled and name not in self._ancestors
            if index in unwanted and name not in wanted and not is_users:
                log.debug("%s is left out, because the fork does not compile it", name.source)
                unwanted[index].add(name.source)
        return MergedUnits(library, units, unwanted, self._renamed)

    def _unit(self, name: UnitName, new: Settings, language: str | None) -> MergedUnit | None:
        """None for a unit that stays as the user has it."""
        matched, ancestor = self._matched.get(name), self._ancestors.get(name)
        if ancestor is None:
            if matched is None and self._is_left_out(name):
                return None
            ancestor = self._nearest(name, new, matched)
        if ancestor is None and matched is None:
            settings = self._merged(self._library, library_settings(self._recipe), new)
            return MergedUnit(name, None, False, settings, language)
        if ancestor is None or ancestor.group is None:
            return None
        group = self._recipe.units[ancestor.group]
        in_language = replace(group, language=language or group.language)
        own = unit_settings(self._recipe, in_language, name.source)
        # An ancestor in the other language says nothing about this compiler's flags.
        settings = self._merged({**self._library, **ancestor.forks}, own, new)
        language = merged_value(ancestor.forks_language, group.language, language)
        module = group.module or self._recipe.library.module
        is_member = self._renamed.get(module, module) == name.module
        return MergedUnit(name, ancestor.group, is_member, settings, language)

    def _is_left_out(self, name: UnitName) -> bool:
        """By the user's own `exclude`, or like all the other units of its folder."""
        folder = posixpath.dirname(name.source)
        beside = [a for n, a in self._ancestors.items() if posixpath.dirname(n.source) == folder]
        forks = {glob for group in self._builds.old.recipe.units for glob in group.exclude}
        own = {glob for group in self._old.recipe.units for glob in group.exclude} - forks
        # An exclude that only leaves files to another group does not count.
        own = {glob for glob in own if not any(globs.covers(glob, n.source) for n in self._matched)}
        is_excluded = any(globs.covers(glob, name.source) for glob in own)
        is_selected = name.source in self._now.code.paths
        is_like_dropped = beside and all(ancestor.group is None for ancestor in beside)
        return bool(is_excluded or is_like_dropped or not is_selected)

    def _nearest(self, name: UnitName, new: Settings, group: int | None) -> _Ancestor | None:
        def closeness(pair: tuple[UnitName, _Ancestor]) -> tuple[object, ...]:
            other, ancestor = pair
            folders = shared_length(name.source.split("/")[:-1], other.source.split("/")[:-1])
            is_optional = bool(self._recipe.units[ancestor.group or 0].feature)
            same_language = ancestor.forks.keys() == new.keys()
            depth = -other.source.count("/")
            return other.module == name.module, same_language, folders, not is_optional, depth

        compiled = [p for p in self._ancestors.items() if p[1].group is not None]
        candidates = [pair for pair in compiled if group in (None, pair[1].group)]
        return max(candidates, key=closeness)[1] if candidates else None

    def _merged(self, old: Settings, own: Settings, new: Settings) -> Settings:
        return merged_settings(old, own, new, self._recipe, self.notes)
