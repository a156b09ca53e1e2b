"""The files that were added, removed or moved, and the recipe lines that would take new ones."""

import functools
import posixpath
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass

from build_tools._commands.bump.drift.compiled import Compiled
from build_tools._commands.bump.drift.headers import find_headers, is_of_toolchain
from build_tools._commands.bump.drift.moves import Moves, gitlink_origin, shared_length
from build_tools._plan.units import is_unit
from build_tools._recipe.edit import toml_string
from build_tools._recipe.sources import owner_of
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
        unchanged = path if old.nested.get(path) == commit else None  # as in another source
        origin = gitlink_origin(path, before, after) if path in after.gitlinks else unchanged
        pins.append(NestedPin(path, old.nested.get(origin or ""), commit, origin))
    carried = {pin.old_path for pin in pins}
    pins += [NestedPin(p, commit, None, p) for p, commit in old.nested.items() if p not in carried]
    return tuple(sorted(pins, key=lambda pin: pin.path))


def untaken_units(now: Compiled, moves: Moves) -> Iterator[Untaken]:
    """New source files that are not compiled, included or excluded, and not in a submodule."""
    fork = now.code.sources.fork
    nested = tuple(f"{path}/" for path in fork.nested)
    excluded = [glob for group in now.recipe.units for glob in group.exclude]
    others = (p for p in fork.readable if p not in now.sources and is_unit(p))
    added = (p for p in others if not is_unit(moves.old_path(p) or "") and not p.startswith(nested))
    return unit_lines(now, (p for p in added if not any(covers(glob, p) for glob in excluded)))


def unit_lines(now: Compiled, paths: Iterable[str]) -> Iterator[Untaken]:
    """Each unit is offered to the group that has the units nearest to it."""
    groups: dict[tuple[str, str], int] = {}
    nearest = functools.cache(lambda place: _nearest_group(place, groups))
    for path in paths:
        for index, units in enumerate(() if groups else now.units[:-1]):
            for unit in units:
                groups.setdefault((posixpath.dirname(unit), posixpath.splitext(unit)[1]), index)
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
    known = {item.spelling for item in old.missing}
    missing = {item.spelling: item for item in now.missing if item.spelling not in known}
    wanted = [item for item in missing.values() if not is_of_toolchain(item, old)]
    for item, header in find_headers(old, now, whole, sorted(wanted, key=lambda i: i.name)):
        if header.path not in now.code.paths:
            owner = owner_of(now.recipe, header.path)
            line = f"{toml_string(owner.own_path(header.path))},"
            yield Untaken(header.path, f"{owner.table}.only", line, item.path)
        elif header.folder:
            yield Untaken(
                header.path, "library.include", f"{toml_string(header.folder)},", item.path
            )
