"""Collects everything that a person should review when the pin moves."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Any

from build_tools._commands.bump.drift import build_files, sources
from build_tools._commands.bump.drift.build_files import Comparison
from build_tools._commands.bump.drift.edits import changed_lines
from build_tools._commands.bump.drift.follow import Compiled, recipe_processors
from build_tools._commands.bump.drift.leftovers import Leftover, is_reviewed, leftovers
from build_tools._commands.bump.drift.licenses import LicenseChange, license_changes
from build_tools._commands.bump.drift.moves import Moves
from build_tools._commands.bump.drift.sources import FileChanges, NestedPin, Untaken
from build_tools._commands.bump.drift.tables import TableChange, table_change
from build_tools._cxx.source import Source
from build_tools._plan.contents import is_license
from build_tools._recipe.model import Recipe, for_arch
from build_tools._sources.snapshot import Snapshot
from build_tools._sources.tree import Tree
from build_tools._util.own_repository import OwnRepository


@dataclass(frozen=True)
class Side:
    """A fork at one pin."""

    whole: Snapshot
    pristine: Tree
    compiled: Compiled

    def sources(self) -> dict[str, Source]:
        return {path: self.compiled.code.source(path) for path in self.compiled.files}


@dataclass(frozen=True)
class Drift:
    sources: FileChanges
    units: FileChanges
    untaken: tuple[Untaken, ...]
    nested: tuple[NestedPin, ...]
    build_files: tuple[str, ...]
    archs: Comparison
    defines: Comparison
    switches: Mapping[str, str]
    tables: tuple[TableChange, ...]
    licenses: tuple[LicenseChange, ...]
    leftovers: tuple[Leftover, ...]

    def as_json(self) -> dict[str, Any]:
        lists = ("untaken", "nested", "tables", "licenses", "leftovers")
        return {
            "sources": _changes_as_json(self.sources),
            "units": _changes_as_json(self.units),
            **{name: [asdict(item) for item in getattr(self, name)] for name in lists},
            "build_files": list(self.build_files),
            "archs": asdict(self.archs),
            "defines": asdict(self.defines),
            "switches": [{"name": name, "path": path} for name, path in self.switches.items()],
        }


def _changes_as_json(changes: FileChanges) -> dict[str, Any]:
    moved = [{"from": old, "to": new} for old, new in changes.moved.items()]
    lists = {name: list(getattr(changes, name)) for name in ("added", "removed", "changed")}
    return {**lists, "moved": moved}


def review(
    recipe: Recipe, old: Side, new: Side, moves: Moves, patched: Moves, blobs: OwnRepository
) -> Drift:
    """`moves` is between the whole forks, and `patched` between what is compiled."""

    def blob_pair(path: str) -> tuple[str | None, str | None]:
        return old.whole.files.get(moves.old_path(path) or ""), new.whole.files.get(path)

    def contents(ids: Iterable[str | None]) -> list[bytes]:
        wanted = list(ids)
        read = blobs.blobs(filter(None, wanted))
        return [next(read) if blob else b"" for blob in wanted]

    old_files, new_files = ({*side.pristine.files, *side.pristine.links} for side in (old, new))
    differing = {
        path: pair for path in sorted(new_files) if (pair := blob_pair(path))[0] != pair[1]
    }
    changed = {path for path, pair in differing.items() if pair[0]}
    files = sources.file_changes(old_files, new_files, moves, changed)
    gone = {path: (old.whole.files.get(path), None) for path in files.removed}

    old_units, new_units = old.compiled.all_units, new.compiled.all_units
    old_builds = build_files.build_files(old.whole.files, old_units)
    new_builds = build_files.build_files(new.whole.files, new_units)
    old_scripts, new_scripts = (
        [data.decode(errors="replace") for data in contents(side.whole.files[p] for p in paths)]
        for side, paths in ((old, old_builds), (new, new_builds))
    )

    # A submodule's changes would hide the fork's own, so only its licences are read.
    nested = tuple(f"{path}/" for path in new.pristine.nested)
    read = {p: pair for p, pair in differing.items() if is_reviewed(p) and not p.startswith(nested)}
    read |= {path: pair for path, pair in (differing | gone).items() if is_license(path)}
    at_root = (p for p in {*old.whole.files, *new.whole.files} if "/" not in p)
    outside = [*new_builds, *(p for p in at_root if is_license(p) or p == "PKG-INFO")]
    pairs = {path: blob_pair(path) for path in sorted(outside) if path not in moves.moved}
    read |= {path: pair for path, pair in pairs.items() if pair[0] != pair[1]}
    hunks = changed_lines(read, blobs)

    tables = {p: pair for p, pair in (differing | gone).items() if p.lower().endswith(".csv")}
    csv = iter(contents(blob for pair in tables.values() for blob in pair))
    # A table that is new in the fork is compared with the recipe's own fallback for it.
    own = old.compiled.code.sources.tables
    fallbacks = {
        for_arch(table.csv, arch): own.get(for_arch(table.fallback or "", arch), b"")
        for table in recipe.tables.values()
        for arch in recipe_processors(recipe)
    }
    changed_tables = [
        table_change(p, next(csv) or fallbacks.get(p, b""), next(csv)) for p in tables
    ]
    old_code, new_code = old.sources(), new.sources()
    own_changes = {path: source for path, source in new_code.items() if path in read}
    switches = build_files.new_switches(recipe, own_changes, old_code.values(), new_code.values())
    return Drift(
        sources=files,
        units=sources.file_changes(old_units, new_units, patched, changed & new_units),
        untaken=(
            *sources.untaken_units(recipe, new.compiled, patched),
            *sources.untaken_headers(old.compiled, new.compiled, new.whole),
        ),
        nested=sources.nested_pins(old.pristine, new.pristine, old.whole, new.whole),
        build_files=tuple(new_builds),
        archs=build_files.compare_archs(recipe, old_scripts, new_scripts),
        defines=build_files.compare_defines(recipe, old_scripts, new_scripts, new_code.values()),
        switches=switches,
        tables=tuple(filter(None, changed_tables)),
        licenses=tuple(license_changes(hunks, moves, [s.text for s in old_code.values()])),
        leftovers=tuple(leftovers(hunks)),
    )
