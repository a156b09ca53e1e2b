"""Collects everything that a person should review when the pin moves."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from build_tools._commands.bump.drift import build_files, sources
from build_tools._commands.bump.drift.build_files import Comparison
from build_tools._commands.bump.drift.edits import changed_lines
from build_tools._commands.bump.drift.follow import recipe_processors
from build_tools._commands.bump.drift.leftovers import Leftover, is_reviewed, leftovers
from build_tools._commands.bump.drift.licenses import LicenseChange, license_changes
from build_tools._commands.bump.drift.pins import Pins
from build_tools._commands.bump.drift.sources import FileChanges, NestedPin, Untaken
from build_tools._commands.bump.drift.tables import TableChange, table_change
from build_tools._plan.contents import is_license
from build_tools._recipe.model import for_arch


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
    changed_build_files: tuple[str, ...] = ()

    def as_json(self) -> dict[str, Any]:
        lists = ("untaken", "nested", "tables", "licenses", "leftovers")
        return {
            "sources": _changes_as_json(self.sources),
            "units": _changes_as_json(self.units),
            **{name: [asdict(item) for item in getattr(self, name)] for name in lists},
            "build_files": list(self.build_files),
            "changed_build_files": list(self.changed_build_files),
            "archs": asdict(self.archs),
            "defines": asdict(self.defines),
            "switches": [{"name": name, "path": path} for name, path in self.switches.items()],
        }


def _changes_as_json(changes: FileChanges) -> dict[str, Any]:
    moved = [{"from": old, "to": new} for old, new in changes.moved.items()]
    lists = {name: list(getattr(changes, name)) for name in ("added", "removed", "changed")}
    return {**lists, "moved": moved}


def review(pins: Pins, is_build_run: bool) -> Drift:
    old, new, moves, patched = pins.old, pins.new, pins.whole.moves, pins.patched
    recipe, blob_pair = new.compiled.recipe, pins.whole.blob_pair
    old_files, new_files = ({*side.pristine.files, *side.pristine.links} for side in (old, new))
    differing = {
        path: pair for path in sorted(new_files) if (pair := blob_pair(path))[0] != pair[1]
    }
    changed = {path for path, pair in differing.items() if pair[0]}
    files = sources.file_changes(old_files, new_files, moves, changed)
    gone = {path: (old.whole.files.get(path), None) for path in files.removed}

    old_units, new_units = old.compiled.all_units, new.compiled.all_units

    # A submodule's changes would hide the fork's own, so only its licences are read.
    nested = tuple(f"{path}/" for path in new.pristine.nested)
    nested += (pins.source.in_tree(""),) if pins.is_header_only else ()
    read = {p: pair for p, pair in differing.items() if is_reviewed(p) and not p.startswith(nested)}
    read |= {path: pair for path, pair in (differing | gone).items() if is_license(path)}
    at_root = (
        p for p in {*old.whole.files, *new.whole.files} if "/" not in pins.source.own_path(p)
    )
    outside = [*new.scripts, *(p for p in at_root if is_license(p) or p.endswith("PKG-INFO"))]
    pairs = {path: blob_pair(path) for path in sorted(outside) if path not in moves.moved}
    read |= {path: pair for path, pair in pairs.items() if pair[0] != pair[1]}
    hunks = changed_lines(read, pins.whole.blobs)

    tables = {p: pair for p, pair in (differing | gone).items() if p.lower().endswith(".csv")}
    csv = pins.whole.contents(blob for pair in tables.values() for blob in pair)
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
    old_code, new_code = old.compiled.sources, new.compiled.sources
    own_changes = {path: source for path, source in new_code.items() if path in read}
    switches = build_files.new_switches(recipe, own_changes, old_code.values(), new_code.values())
    return Drift(
        sources=files,
        units=sources.file_changes(old_units, new_units, patched, changed & new_units),
        untaken=(
            *(
                ()
                if is_build_run or pins.is_header_only
                else sources.untaken_units(new.compiled, patched)
            ),
            *sources.untaken_headers(old.compiled, new.compiled, new.whole),
        ),
        nested=sources.nested_pins(old.pristine, new.pristine, old.whole, new.whole),
        build_files=tuple(new.scripts),
        changed_build_files=tuple(pins.changed_scripts),
        archs=build_files.compare_archs(recipe, old.scripts.values(), new.scripts.values()),
        defines=build_files.compare_defines(recipe, old.scripts, new.scripts, new_code.values()),
        switches=switches,
        tables=tuple(filter(None, changed_tables)),
        licenses=tuple(license_changes(hunks, moves, [s.text for s in old_code.values()])),
        leftovers=tuple(leftovers(hunks)),
    )
