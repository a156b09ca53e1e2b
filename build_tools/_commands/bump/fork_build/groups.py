"""Writes each unit's merged settings into `[library]` and `[[units]]`, with few edits."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from build_tools._commands.add.globs import Globs, as_globs
from build_tools._commands.bump.drift.compiled import Compiled, group_files
from build_tools._commands.bump.fork_build.lists import Items
from build_tools._commands.bump.fork_build.settings import Settings, items_of, words_of
from build_tools._commands.bump.fork_build.units import MergedUnit, MergedUnits
from build_tools._recipe.edit import RecipeEditor
from build_tools._recipe.model import BINDING_PREFIX, UnitSettings
from build_tools._recipe.write import plain
from build_tools._util.globs import PathIndex


@dataclass
class _Part:
    """Units that can share one group."""

    module: str
    language: str | None
    settings: dict[str, Items]
    sources: list[str] = field(default_factory=list)


def write_groups(editor: RecipeEditor, merged: MergedUnits, now: Compiled, main: str) -> list[int]:
    """`main` is the module for `library.module`. Returns the groups that have no unit left."""
    recipe, paths = now.recipe, now.code.paths
    library = {key: _shared(key, items, merged.units) for key, items in merged.library.items()}
    editor.set(("library", "module"), main)
    for key, items in library.items():
        editor.update_items(("library", key), getattr(recipe.library, key), words_of(items))
    by_group: dict[tuple[int | None, bool], list[MergedUnit]] = defaultdict(list)
    for unit in merged.units:
        by_group[unit.group, unit.is_member].append(unit)
    empty, added = [], []
    for index, group in enumerate(recipe.units):
        module = group.module or recipe.library.module
        module = merged.renamed.get(module, module)
        forks = {unit.name.source for unit in merged.units if unit.name.module == module}
        parts = _parts(by_group.pop((index, True), []), library)
        parts.sort(key=lambda part: (not _is_as_written(part, group), -len(part.sources)))
        members = set(now.units[index])
        if index in merged.unwanted:
            members -= forks | merged.unwanted[index]
            members.update(parts[0].sources if parts else ())
            if not members:
                empty.append(index)
                continue
            _write_members(editor, index, group, members, paths)
        for part in parts[:1]:
            for key, items in part.settings.items():
                editor.update_items(("units", index, key), getattr(group, key), words_of(items))
            _write_value(editor, index, "language", group.language, part.language)
        is_implied = module == main and (group.module != main or main != recipe.library.module)
        _write_value(editor, index, "module", group.module, None if is_implied else module)
        added += [(group, part) for part in parts[1:]]
    for (index_or_none, _), units in by_group.items():
        model = UnitSettings(sources=()) if index_or_none is None else recipe.units[index_or_none]
        added += [(model, part) for part in _parts(units, library)]
    for model, part in added:
        editor.add_group(_new_group(model, part, main, paths))
    return empty


def _shared(key: str, items: Items, units: Sequence[MergedUnit]) -> Items:
    lists = {unit.settings[key] for unit in units if key in unit.settings}
    return tuple(item for item in items if all(item in own for own in lists))


def _parts(units: Sequence[MergedUnit], library: Settings) -> list[_Part]:
    parts: list[_Part] = []
    for unit in units:
        own = {key: _beyond(library.get(key, ()), items) for key, items in unit.settings.items()}
        fitting = (
            part
            for part in parts
            if (part.module, part.language) == (unit.name.module, unit.language)
            and all(part.settings.get(key, items) == items for key, items in own.items())
        )
        if (part := next(fitting, None)) is None:
            parts.append(part := _Part(unit.name.module, unit.language, {}))
        part.settings |= own
        part.sources.append(unit.name.source)
    return parts


def _beyond(shared: Items, items: Items) -> Items:
    """What a group must add to the library's items."""
    if items[: len(shared)] == shared:
        return items[len(shared) :]
    return tuple(item for item in items if item not in shared)


def _is_as_written(part: _Part, group: UnitSettings) -> bool:
    return all(items_of(group, key) == items for key, items in part.settings.items())


def _as_globs(wanted: Collection[str], paths: Collection[str]) -> Globs:
    return as_globs(wanted, (path for path in paths if not path.startswith(BINDING_PREFIX)))


def _write_value(
    editor: RecipeEditor, index: int, key: str, old: str | None, new: str | None
) -> None:
    if new and new != old:
        editor.set(("units", index, key), new)
    elif old and not new:
        editor.remove(("units", index, key))


def _write_members(
    editor: RecipeEditor, index: int, group: UnitSettings, members: set[str], paths: Collection[str]
) -> None:
    files, prefixes = PathIndex(paths), editor.recipe().path_prefixes
    is_valid = all(files.matching(glob, False) for glob in group.sources)
    if is_valid and set(group_files(group, files, prefixes)) == members:
        return
    sources = [glob for glob in group.sources if members.intersection(files.matching(glob, False))]
    matched = set(group_files(replace(group, sources=tuple(sources), exclude=()), files, prefixes))
    if missing := members - matched:
        found = _as_globs(missing, paths)
        sources += sorted(missing) if found.exclude else found.sources
    extra, own = PathIndex(matched - members), PathIndex(members)
    exclude = [g for g in group.exclude if extra.matching(g, True) and not own.matching(g, True)]
    exclude += sorted((matched - members).difference(*(extra.matching(g, True) for g in exclude)))
    editor.update_items(("units", index, "sources"), group.sources, sources)
    editor.update_items(("units", index, "exclude"), group.exclude, exclude)


def _new_group(
    model: UnitSettings, part: _Part, main: str, paths: Collection[str]
) -> dict[str, Any]:
    """It keeps the other keys of the group that it comes from, such as `feature`."""
    found = _as_globs(part.sources, paths)
    keys: dict[str, Any] = {key: () for key in vars(model) if key.endswith("_flags")}
    keys |= {key: words_of(items) for key, items in part.settings.items()}
    module = None if part.module == main else part.module
    group = replace(model, **vars(found), **keys, module=module, language=part.language)
    written: dict[str, Any] = plain(group)
    return {"sources": written["sources"], **written}
