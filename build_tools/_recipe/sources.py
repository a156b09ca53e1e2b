"""A recipe's pins, and where each one lies in the tree that is built.

That tree has the main fork at its root. A further source is the folder `@NAME`, or the folder
that its `at` names.
"""

import posixpath
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from build_tools._recipe.model import CompileSettings, Recipe, SourceSettings
from build_tools._recipe.reader import BadKeyError
from build_tools._util import InputError, suggest

MAIN = ""  # the name of `[source]`
UPSTREAM = "upstream"  # the folder of its submodule

_Settings = TypeVar("_Settings", bound=CompileSettings)


@dataclass(frozen=True)
class RecipeSource:
    recipe: Recipe
    name: str = MAIN

    @property
    def settings(self) -> SourceSettings:
        return self.recipe.sources[self.name] if self.name else self.recipe.source

    @property
    def key(self) -> tuple[str, ...]:
        return ("sources", self.name) if self.name else ("source",)

    @property
    def table(self) -> str:
        return ".".join(self.key)

    @property
    def label(self) -> str:
        """As the command line names it."""
        return f"{self.recipe.name}:{self.name}" if self.name else self.recipe.name

    @property
    def patch_folder(self) -> Path:
        return self.recipe.patch_folder / self.name

    @property
    def checkout(self) -> Path:
        """Where its submodule is, if it is one."""
        return self.recipe.folder / (self.name or UPSTREAM)

    @property
    def subdirectory(self) -> str:
        """Its root in what is pinned; empty if it is the whole."""
        folder = self.recipe.sources[self.name].subdirectory if self.name else "."
        return "" if folder == "." else folder

    @property
    def place(self) -> str:
        """Its folder in the tree; empty for the main fork."""
        return _place(self.recipe, self.name, ()) if self.name else ""

    @property
    def inner_places(self) -> tuple[str, ...]:
        """The folders of this source that other sources fill, relative to its root."""
        prefix = self.in_tree("")
        places = (RecipeSource(self.recipe, name).place for name in self.recipe.sources)
        return tuple(place.removeprefix(prefix) for place in places if place.startswith(prefix))

    def in_tree(self, path: str) -> str:
        return f"{self.place}/{path}" if self.name else path

    def own_path(self, path: str) -> str:
        """The inverse of `in_tree`."""
        return path.removeprefix(self.in_tree(""))

    def patch_name(self, file_name: str) -> str:
        return posixpath.join(self.name, file_name)

    def changed(self, **settings: Any) -> "RecipeSource":
        new = replace(self.settings, **settings)
        further = {"sources": {**self.recipe.sources, self.name: new}}
        changes: dict[str, Any] = further if self.name else {"source": new}
        return replace(self, recipe=replace(self.recipe, **changes))


def sources_of(recipe: Recipe) -> list[RecipeSource]:
    """In the order in which they are patched: each one before the source that it lies in."""
    further = (RecipeSource(recipe, name) for name in sorted(recipe.sources))
    return [*sorted(further, key=lambda source: -source.place.count("/")), RecipeSource(recipe)]


def source_named(recipe: Recipe, name: str | None) -> RecipeSource:
    if name and name not in recipe.sources:
        hint = suggest(name, recipe.sources) if recipe.sources else ""
        raise InputError(f"{recipe.path} has no [sources.{name}]. {hint}".strip())
    return RecipeSource(recipe, name or MAIN)


def owner_of(recipe: Recipe, path: str) -> RecipeSource:
    return next(source for source in sources_of(recipe) if path.startswith(source.in_tree("")))


def _place(recipe: Recipe, name: str, waiting: tuple[str, ...]) -> str:
    at = recipe.sources[name].at
    if at is None:
        return f"@{name}"
    top, _, rest = at.partition("/")
    if not top.startswith("@"):
        return at
    if (outer := top[1:]) not in recipe.sources:
        hint = suggest(outer, recipe.sources)
        raise BadKeyError(f"sources.{name}.at", f"there is no [sources.{outer}]. {hint}")
    if outer in (name, *waiting):
        raise BadKeyError(f"sources.{name}.at", "a source cannot lie inside itself")
    return f"{_place(recipe, outer, (name, *waiting))}/{rest}"


def placed(recipe: Recipe, path: str) -> str:
    """`path` with a leading `@NAME` replaced by that source's folder in the tree."""
    top, slash, rest = path.partition("/")
    is_source = top.startswith("@") and top[1:] in recipe.sources
    return RecipeSource(recipe, top[1:]).place + slash + rest if is_source else path


def with_paths_placed(recipe: Recipe) -> Recipe:
    """So that each file has one name, and no reader of a recipe needs to know about `at`."""
    owners: dict[str, str] = {}
    for source in sources_of(recipe):
        if (other := owners.setdefault(source.place, source.name)) != source.name:
            raise BadKeyError(f"{source.table}.at", f"[sources.{other}] is at that folder too")

    def one(path: str) -> str:
        return placed(recipe, path)

    def each(paths: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(map(one, paths))

    def with_include(settings: _Settings) -> _Settings:
        return replace(settings, include=each(settings.include))

    def seen_from(cwd: str, word: str) -> str:
        is_path = word.startswith(recipe.path_prefixes[1:])
        return "./" + posixpath.relpath(one(word), one(cwd)) if is_path else word

    wheel, package = recipe.wheel, recipe.op_package
    return replace(
        recipe,
        wheel=replace(
            wheel,
            packages=each(wheel.packages),
            package_dirs={name: one(path) for name, path in wheel.package_dirs.items()},
            license_files=each(wheel.license_files),
        ),
        library=with_include(recipe.library),
        units=tuple(
            replace(with_include(group), sources=each(group.sources), exclude=each(group.exclude))
            for group in recipe.units
        ),
        tables={
            name: replace(table, csv=one(table.csv), objects=table.objects and one(table.objects))
            for name, table in recipe.tables.items()
        },
        op_package=package and replace(package, project=one(package.project)),
        files={one(path): place for path, place in recipe.files.items()},
        generate=tuple(
            replace(c, cwd=one(c.cwd), run=tuple(seen_from(c.cwd, word) for word in c.run))
            for c in recipe.generate
        ),
        link={module: each(paths) for module, paths in recipe.link.items()},
    )
