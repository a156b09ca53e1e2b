"""Resolves a recipe's globs and include folders against the sources."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import cast

from build_tools._backends import device_backends
from build_tools._backends.step import Language
from build_tools._plan.model import Sources
from build_tools._recipe.model import BINDING_PREFIX, Recipe, UnitSettings
from build_tools._recipe.values import tree_path, unpassable_character
from build_tools._util import InputError
from build_tools._util import globs as _globs

LANGUAGES: dict[str, Language] = {
    ".c": "c",
    **dict.fromkeys((".cc", ".cpp", ".cxx"), "c++"),
    **{ending: "device" for b in device_backends().values() for ending in b.compiler.endings},
}
_UNIT_ENDINGS = tuple(LANGUAGES)


@dataclass(frozen=True)
class Group:
    key: str
    settings: UnitSettings
    files: dict[str, Language]
    include: tuple[str, ...]


def resolve_groups(recipe: Recipe, sources: Sources) -> list[Group]:
    paths = sources.compilable
    _check_include(recipe, sources, recipe.library.include, "library")
    groups: list[Group] = []
    owners: dict[tuple[str, str], str] = {}
    for index, settings in enumerate(recipe.units):
        key = f"units[{index}]"
        files = _matches(recipe, settings, paths, key)
        for file in files:
            owner = owners.setdefault((settings.module or recipe.library.module, file), key)
            if owner != key:
                raise InputError(
                    f"{recipe.path}: {file} is in both {owner} and {key}. "
                    "Name it in the `exclude` of one."
                )
        groups.append(_group(recipe, sources, settings, files, key))
    claimed = {file for _, file in owners}
    bindings = (path for path in paths if path.startswith(BINDING_PREFIX) and is_unit(path))
    if unclaimed := [path for path in bindings if path not in claimed]:
        groups.append(_group(recipe, sources, UnitSettings(sources=()), unclaimed, "binding/"))
    if not groups:
        raise InputError(f"{recipe.path}: units: missing. Add [[units]] with the files to compile.")
    return groups


def resolve_archives(recipe: Recipe, sources: Sources) -> dict[str, tuple[str, ...]]:
    fork = sources.fork
    archives = {module: tuple(map(tree_path, paths)) for module, paths in recipe.link.items()}
    for path in (path for paths in archives.values() for path in paths):
        if fork.resolve(path) not in fork.file_set:
            raise InputError(
                f"{recipe.path}: link: the source has no {path}. "
                + _globs.nearest_path(path, fork.readable)
            )
        if not fork.read(path).startswith((b"!<arch>\n", b"\x7fELF")):
            raise InputError(
                f"{recipe.path}: link: {path} is not a static library or an object. "
                "It may be a Git LFS pointer, or a thin archive."
            )
    return archives


def in_same_source(prefixes: tuple[str, ...], glob: str, paths: Iterable[str]) -> list[str]:
    """A wildcard does not lead from the main fork into `@binding/` or another source."""
    is_further = f"{glob}/".startswith(prefixes)
    return [path for path in paths if path.startswith(prefixes) == is_further]


def is_unit(path: str) -> bool:
    return path.endswith(_UNIT_ENDINGS)


def _matches(recipe: Recipe, settings: UnitSettings, paths: Sequence[str], key: str) -> list[str]:
    found: dict[str, None] = {}
    for glob in settings.sources:
        matched = in_same_source(recipe.path_prefixes, glob, _globs.matching(glob, paths))
        if not matched:
            raise InputError(
                f"{recipe.path}: {key}.sources: {glob!r} matches nothing. "
                + _globs.nearest_path(glob, filter(is_unit, paths))
            )
        found.update(dict.fromkeys(matched))
    for glob in settings.exclude:
        if not any(_globs.covers(glob, path) for path in found):
            raise InputError(
                f"{recipe.path}: {key}.exclude: {glob!r} matches none of its sources. "
                + _globs.nearest_path(glob, found)
            )
    kept = [p for p in found if not any(_globs.covers(glob, p) for glob in settings.exclude)]
    if not kept:
        raise InputError(f"{recipe.path}: {key}.exclude leaves no source")
    return kept


def _group(
    recipe: Recipe, sources: Sources, settings: UnitSettings, files: Sequence[str], key: str
) -> Group:
    _check_include(recipe, sources, settings.include, key)
    languages = {file: _language(recipe, settings, file, key) for file in files}
    return Group(key, settings, languages, (*recipe.library.include, *settings.include))


def _language(recipe: Recipe, settings: UnitSettings, file: str, key: str) -> Language:
    _check_characters(recipe, file, key)
    language = settings.language or LANGUAGES.get(PurePosixPath(file).suffix)
    if language is None:
        raise InputError(
            f"{recipe.path}: {key}: {file} does not end in one of {' '.join(LANGUAGES)}. "
            "Narrow the glob, or set `language`."
        )
    if language == "device" and recipe.library.backend == "cpu":
        raise InputError(f"{recipe.path}: {key}: {file} is device code, but the backend is cpu")
    return cast(Language, language)


def _check_include(recipe: Recipe, sources: Sources, folders: Sequence[str], key: str) -> None:
    for folder in folders:
        _check_characters(recipe, folder, f"{key}.include")
        tree, path = sources.locate(folder)
        if tree.resolve(path) not in tree.folders:
            raise InputError(
                f"{recipe.path}: {key}.include: the source has no files under {folder!r}. "
                + _globs.nearest_path(path, tree.folders)
            )


def _check_characters(recipe: Recipe, path: str, key: str) -> None:
    if character := unpassable_character(path) or ("," if "," in path else None):
        raise InputError(
            f"{recipe.path}: {key}: the name {path!r} contains {character!r}, which CMake and nvcc "
            "cannot handle. Rename it with a patch."
        )
