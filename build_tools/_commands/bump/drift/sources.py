"""The files that were added, removed or moved, and the recipe lines that would take new ones."""

import functools
import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from build_tools._commands.bump.drift.follow import Compiled, folder_for
from build_tools._commands.bump.drift.moves import Moves, gitlink_origin, shared_length
from build_tools._plan.units import is_unit
from build_tools._recipe.edit import toml_string
from build_tools._recipe.model import Recipe
from build_tools._sources.snapshot import Snapshot
from build_tools._sources.tree import Tree
from build_tools._util.globs import covers


@dataclass(frozen=True)
class FileChanges:
    added: tuple[str, ...]
    removed: tuple[str, ...]
    moved: Mapping[str, str]
    changed: tuple[str, ...] = ()  # by new path, moved or not


@dataclass(frozen=True)
class Untaken:
    """A file that the new pin seems to need, and the line that would take it."""

    source: str
    key: str
    line: str
    included_by: str | None = None


@dataclass(frozen=True)
class NestedPin:
    path: str
    old: str | None
    new: str | None
    old_path: str | None


def file_changes(
    old: Collection[str], new: Collection[str], moves: Moves, changed: Collection[str] = ()
) -> FileChanges:
    new_paths = {path: moves.moved.get(path, path) for path in old}
    kept = {path: new_path for path, new_path in sorted(new_paths.items()) if new_path in new}
    return FileChanges(
        added=tuple(sorted(set(new).difference(kept.values()))),
        removed=tuple(sorted(new_paths.keys() - kept.keys())),
        moved={path: new_path for path, new_path in kept.items() if path != new_path},
        changed=tuple(sorted(changed)),
    )


def nested_pins(old: Tree, new: Tree, before: Snapshot, after: Snapshot) -> tuple[NestedPin, ...]:
    pins = []
    for path, commit in new.nested.items():
        origin = gitlink_origin(path, before, after) if path in after.gitlinks else None
        pins.append(NestedPin(path, old.nested.get(origin or ""), commit, origin))
    carried = {pin.old_path for pin in pins}
    pins += [NestedPin(p, commit, None, p) for p, commit in old.nested.items() if p not in carried]
    return tuple(sorted(pins, key=lambda pin: pin.path))


def untaken_units(recipe: Recipe, now: Compiled, moves: Moves) -> Iterator[Untaken]:
    """New source files that are not compiled, included or excluded, and not in a submodule."""
    compiled, fork = now.files, now.code.sources.fork
    nested = tuple(f"{path}/" for path in fork.nested)
    excluded = [glob for group in recipe.units for glob in group.exclude]
    # A new unit is offered to the group that has the units nearest to it.
    groups: dict[tuple[str, str], int] = {}
    for index, paths in enumerate(now.units[:-1]):
        for path in paths:
            groups.setdefault((posixpath.dirname(path), posixpath.splitext(path)[1]), index)
    nearest = functools.cache(lambda place: _nearest_group(place, groups))
    for path in fork.readable:
        if path in compiled or not is_unit(path) or is_unit(moves.old_path(path) or ""):
            continue
        if path.startswith(nested) or any(covers(glob, path) for glob in excluded):
            continue
        group = nearest((posixpath.dirname(path), posixpath.splitext(path)[1]))
        if group is None:
            yield Untaken(path, "[[units]]", f"sources = [{toml_string(path)}]")
        else:
            yield Untaken(path, f"units[{group}].sources", f"{toml_string(path)},")


def _nearest_group(place: tuple[str, str], groups: Mapping[tuple[str, str], int]) -> int | None:
    def closeness(other: tuple[str, str]) -> tuple[bool, int, int]:
        shared = shared_length(place[0].split("/"), other[0].split("/"))
        return other[1] == place[1], shared, -other[0].count("/")

    return groups[max(groups, key=closeness)] if groups else None


def untaken_headers(old: Compiled, now: Compiled, whole: Snapshot) -> Iterator[Untaken]:
    """Includes that no longer find a header, although the fork has a file of that name."""
    known = {item.spelling for reach in old.reaches for item in reach.missing}
    missing = {i.spelling: i for r in now.reaches for i in r.missing if i.spelling not in known}
    familiar = old.code.paths.union(now.files)
    by_name = defaultdict(list)
    for path in whole.files if missing else ():
        by_name[posixpath.basename(path)].append(path)
    for item in sorted(missing.values(), key=lambda item: item.name):
        name, includer, is_angled = item.name, item.path, item.spelling.startswith("<")
        beside = posixpath.normpath(posixpath.join(posixpath.dirname(includer), name))
        same_named = by_name[posixpath.basename(name)]
        if is_angled and "/" not in name:  # such as the system's <fenv.h>
            same_named = [path for path in same_named if path not in familiar]
        same_named.sort(key=lambda p: (p not in now.code.paths, -shared_length(p, beside)))
        folder = folder_for(name, same_named)
        header = folder and posixpath.normpath(f"{folder}/{name}")
        if beside in whole.files and not is_angled:
            header = beside
        if header and header not in now.code.paths:
            yield Untaken(header, "source.only", f"{toml_string(header)},", includer)
        elif header and folder:
            yield Untaken(header, "library.include", f"{toml_string(folder)},", includer)
