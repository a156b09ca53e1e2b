"""The files that came, went and moved, and what the recipe would need to take the new ones."""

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
    fates = {path: moves.moved.get(path, path) for path in old}
    kept = {path: fate for path, fate in sorted(fates.items()) if fate in new}
    return FileChanges(
        added=tuple(sorted(set(new).difference(kept.values()))),
        removed=tuple(sorted(fates.keys() - kept.keys())),
        moved={path: fate for path, fate in kept.items() if path != fate},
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
    """New source files that are neither compiled, included, excluded nor a nested fork's."""
    compiled, fork = now.files, now.code.sources.fork
    nested = tuple(f"{path}/" for path in fork.nested)
    excluded = [glob for group in recipe.units for glob in group.exclude]
    # A new unit is offered to the group that has the units nearest to it.
    groups: dict[tuple[str, str], int] = {}
    for index, paths in enumerate(now.units[:-1]):
        for folder, ending in {(posixpath.dirname(p), posixpath.splitext(p)[1]) for p in paths}:
            groups.setdefault((folder, ending), index)
    nearest: dict[tuple[str, str], int | None] = {}
    for path in fork.readable:
        if path in compiled or not is_unit(path) or is_unit(moves.origin(path) or ""):
            continue
        if path.startswith(nested) or any(covers(glob, path) for glob in excluded):
            continue
        place = (posixpath.dirname(path), posixpath.splitext(path)[1])
        if place not in nearest:
            nearest[place] = _nearest_group(place, groups)
        if nearest[place] is None:
            yield Untaken(path, "[[units]]", f"sources = [{toml_string(path)}]")
        else:
            yield Untaken(path, f"units[{nearest[place]}].sources", f"{toml_string(path)},")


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
        namesakes = by_name[posixpath.basename(name)]
        if is_angled and "/" not in name:  # such as the system's <fenv.h>
            namesakes = [path for path in namesakes if path not in familiar]
        namesakes.sort(key=lambda p: (p not in now.code.paths, -shared_length(p, beside)))
        folder = folder_for(name, namesakes)
        header = (
            beside
            if beside in whole.files and not is_angled
            else folder and posixpath.normpath(f"{folder}/{name}")
        )
        if header and header not in now.code.paths:
            yield Untaken(header, "source.only", f"{toml_string(header)},", includer)
        elif header and folder:
            yield Untaken(header, "library.include", f"{toml_string(folder)},", includer)
