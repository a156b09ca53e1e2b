"""What a recipe compiles at one pin. Unlike a plan, it allows a glob that matches nothing."""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import cast

from build_tools._backends import backend_of
from build_tools._backends.step import Language, Unit
from build_tools._commands.add.live_code import LiveCode, live_code_of
from build_tools._cxx.bindings import Binding, has_def_calls, read_bindings
from build_tools._cxx.includes import Code, Include, Reach
from build_tools._cxx.source import Source
from build_tools._plan.flags import unit_flags
from build_tools._plan.model import Sources
from build_tools._plan.units import LANGUAGES, in_same_source, is_unit
from build_tools._recipe.model import BINDING_PREFIX, CompileSettings, Recipe, UnitSettings
from build_tools._util.globs import PathIndex


@dataclass(frozen=True)
class Compiled:
    recipe: Recipe
    code: Code[Sources]

    @cached_property
    def groups(self) -> tuple[UnitSettings, ...]:
        """The recipe's, and then one for the binding units that are in no group."""
        return (*self.recipe.units, UnitSettings(sources=()))

    @cached_property
    def units(self) -> tuple[list[str], ...]:
        """For each of `groups`."""
        index = PathIndex(self.code.paths)
        units = [
            group_files(group, index, self.recipe.path_prefixes) for group in self.recipe.units
        ]
        grouped = {path for paths in units for path in paths}
        bindings = filter(is_unit, index.matching(BINDING_PREFIX + "**", False))
        return (*units, [path for path in bindings if path not in grouped])

    @cached_property
    def all_units(self) -> set[str]:
        return {path for paths in self.units for path in paths}

    @cached_property
    def reaches(self) -> tuple[Reach, ...]:
        """For each of `groups`, through every branch of each `#if`."""
        recipe, library = self.recipe, self.recipe.library
        return tuple(
            self.code.reach(
                paths,
                (*library.include, *group.include),
                (*all_flags(recipe, library), *all_flags(recipe, group)),
            )
            for group, paths in zip(self.groups, self.units, strict=True)
        )

    @cached_property
    def sources(self) -> dict[str, Source]:
        """The units and all that they include."""
        return {path: self.code.source(path) for reach in self.reaches for path in reach.files}

    @cached_property
    def found(self) -> dict[Include, str]:
        return {item: header for reach in self.reaches for item, header in reach.found.items()}

    @cached_property
    def missing(self) -> list[Include]:
        return list(dict.fromkeys(item for reach in self.reaches for item in reach.missing))

    @cached_property
    def live(self) -> LiveCode:
        """With every feature on. It is slow, so ask for it only when it can change an answer."""
        return live_code_of(self.recipe, self.code, self._planned_units())

    @cached_property
    def bindings(self) -> dict[str, list[Binding]]:
        has_any = any(map(has_def_calls, self.sources.values()))
        return read_bindings(self.live.sources) if has_any else {}

    def _planned_units(self) -> Iterator[Unit]:
        recipe = self.recipe
        for group, paths in zip(self.groups, self.units, strict=True):
            include = (*recipe.library.include, *group.include)
            for path in paths:
                language = language_of(group, path)
                flags, defines = unit_flags(recipe, group, list(recipe.features), language, ())
                yield Unit(path, language, (), "", include, flags, defines, 0)


def language_of(group: UnitSettings, path: str) -> Language:
    return cast(Language, group.language or LANGUAGES.get(posixpath.splitext(path)[1], "c++"))


def flag_keys(recipe: Recipe) -> tuple[str, ...]:
    return tuple(dict.fromkeys(("cxx_flags", backend_of(recipe).compiler.flags_key)))


def all_flags(recipe: Recipe, settings: CompileSettings) -> Sequence[str]:
    return [flag for key in flag_keys(recipe) for flag in getattr(settings, key)]


def group_files(group: UnitSettings, index: PathIndex, prefixes: tuple[str, ...]) -> list[str]:
    excluded = {path for glob in group.exclude for path in index.matching(glob, True)}
    matches = (
        in_same_source(prefixes, glob, index.matching(glob, False)) for glob in group.sources
    )
    return list(dict.fromkeys(path for paths in matches for path in paths if path not in excluded))
