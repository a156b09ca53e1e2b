"""The text of a bump report, section by section. render.py formats it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from build_tools._commands.bump.drift.build_files import Comparison
from build_tools._commands.bump.drift.moves import shared_length
from build_tools._commands.bump.drift.sources import FileChanges
from build_tools._commands.bump.report import BumpReport
from build_tools._commands.bump.step import short
from build_tools._patches.unapplied import RETIRED
from build_tools._recipe.edit import toml_string
from build_tools._util import counted, listing

_LICENSE_LINES = 6


class Quoted(str):
    """Text that comes from a fork or a recipe."""


Line = tuple[str, ...]


def title(report: BumpReport) -> Line:
    old, new = Quoted(short(report.old)), Quoted(short(report.new))
    if report.step.relation == "same":
        return Quoted(report.name), " stays at ", new
    return "Bump ", Quoted(report.name), " from ", old, " to ", new


def outcome(report: BumpReport) -> str:
    if report.dry_run:
        return f"Dry run: nothing was written{'' if report.ok else ', and a bump would stop'}."
    if not report.written:
        return "Nothing to change." if report.ok else "The bump stopped. Nothing was written."
    done = f"Committed as {short(report.commit)}" if report.commit else "Written"
    if report.verified:
        return f"{done}. The new pin is compiled and audited, not run."
    return f"{done}. The new pin was not compiled; --verify does that first."


def sections(report: BumpReport) -> Iterator[tuple[str, list[Line]]]:
    step, drift = report.step, report.drift
    commits, dropped = (
        [(Quoted(f"{short(c.id)} {c.date} {c.subject}"),) for c in listed]
        for listed in (step.commits, step.dropped_commits)
    )
    everything: dict[str, Iterable[Line]] = {
        "Problems": ((Quoted(line),) for text in report.problems for line in text.splitlines()),
        "Forced past": ((Quoted(line),) for f in report.forced for line in str(f).splitlines()),
        "Warnings": ((Quoted(warning),) for warning in report.warnings),
        f"Commits ({len(commits):,})": commits,
        f"Commits that the new pin lacks ({len(dropped):,})": dropped,
        "Releases": [(Quoted(listing(step.releases, 20)),)] if step.releases else [],
        "Nested pins": _nested(report),
        "Sources": _files(drift.sources),
        "Compiled units": _files(drift.units) if _differ(drift.units, drift.sources) else [],
        "Recipe": _edits(report),
        "Not taken by the recipe": _untaken(report),
        "Patches": _patches(report),
        "Operators": _operators(report),
        "Archs": _archs(drift.archs) if report.build_read == "parsed" else [],
        "Defines": _defines(report),
        "Kernel tables": _tables(report),
        "Licences": _licenses(report),
        "Possible debug leftovers": (
            (Quoted(f"{item.path}:{item.line}"), f" {item.reason}: ", Quoted(item.text))
            for item in drift.leftovers
        ),
        "Written": ((Quoted(path),) for path in report.written),
    }
    return ((heading, lines) for heading, found in everything.items() if (lines := list(found)))


def _differ(units: FileChanges, sources: FileChanges) -> bool:
    return replace(units, changed=()) != replace(sources, changed=())


def _nested(report: BumpReport) -> Iterator[Line]:
    for pin in report.drift.nested:
        path, old, new = Quoted(pin.path), short(pin.old or ""), short(pin.new or "")
        moved = (", moved from ", Quoted(pin.old_path)) if pin.old_path not in (None, path) else ()
        if old and new:
            yield path, f" stays at {new}" if old == new else f" goes from {old} to {new}", *moved
        else:
            yield path, f" is new, at {new}" if new else f" is gone; it was at {old}"


def _files(changes: FileChanges) -> Iterator[Line]:
    counts = {kind: len(paths) for kind, paths in vars(changes).items()}
    if any(counts.values()):
        yield (", ".join(f"{count:,} {kind}" for kind, count in counts.items() if count),)
    folders = {old: _moved_folders(old, new) for old, new in changes.moved.items()}
    together = Counter(pair for pair in folders.values() if pair)
    for (old, new), count in together.items():
        if count > 1:
            yield "moved ", Quoted(f"{old}/"), " to ", Quoted(f"{new}/"), f" ({count:,} files)"
    for old, new in changes.moved.items():
        if (pair := folders[old]) is None or together[pair] == 1:
            yield "moved ", Quoted(old), " to ", Quoted(new)
    yield from (("removed ", Quoted(path)) for path in changes.removed)
    yield from (("added ", Quoted(path)) for path in changes.added)


def _moved_folders(old: str, new: str) -> tuple[str, str] | None:
    """The highest folders whose move explains this file's."""
    before, after = old.split("/"), new.split("/")
    shared = shared_length(before[:0:-1], after[:0:-1])
    if shared > 1 and after[: len(before) - shared] == before[:-shared]:
        shared -= 1  # a folder did not move into its own subfolder; its contents did
    return ("/".join(before[:-shared]), "/".join(after[:-shared])) if shared else None


def _edits(report: BumpReport) -> Iterator[Line]:
    for edit in report.recipe_edits:
        key, removed, added = Quoted(edit.key), _list(edit.removed), _list(edit.added)
        if edit.removed and edit.added:
            yield key, ": ", removed, " becomes ", added
        else:
            yield (key, ": adds ", added) if edit.added else (key, ": drops ", removed)


def _untaken(report: BumpReport) -> Iterator[Line]:
    for item in report.drift.untaken:
        why = (", included by ", Quoted(item.included_by)) if item.included_by else ()
        yield Quoted(item.source), *why, ": ", *_add_line(item.key, item.line)


def _add_line(key: str, line: str) -> Line:
    return "add to ", Quoted(key), " the line ", Quoted(line)


def _patches(report: BumpReport) -> Iterator[Line]:
    for patch in report.patches:
        folder = patch.original.path.parent.parts[-2 if patch.source else -1 :]
        retired = Quoted("/".join(("patches", *folder, RETIRED, "")))
        line: Line = (Quoted(patch.name), f": {patch.status}: ", Quoted(patch.detail))
        if patch.action == "retired":
            line += (f". It {'is' if report.written else 'would be'} retired to ", retired)
        yield line


def _operators(report: BumpReport) -> Iterator[Line]:
    for change in report.operators:
        if change.old and change.new:
            yield "changed ", Quoted(change.old)
            yield "     to ", Quoted(change.new)
        else:
            yield "added " if change.new else "removed ", Quoted(change.new or change.old or "")


def _compared(comparison: Comparison) -> Iterator[Line]:
    old, new = comparison.old, comparison.new
    if old != new:
        yield "the fork's build files name ", _list(new), "; before, ", _list(old)
        yield "the recipe has ", _list(comparison.recipe)


def _archs(archs: Comparison) -> Iterator[Line]:
    yield from _compared(archs)
    if archs.missing:
        line = "".join(f"{toml_string(item)}, " for item in archs.missing).strip()
        yield "to follow the fork, ", *_add_line("library.archs", line)
    families = {name[:-2] for name in archs.recipe if name.endswith("f") and name.startswith("sm_")}
    if native := [name for name in archs.missing if name.endswith("a") and name[:-2] in families]:
        yield "the recipe covers ", _list(native), " only with family code, which can be slower"


def _defines(report: BumpReport) -> Iterator[Line]:
    yield from _compared(report.drift.defines) if report.build_read == "parsed" else ()
    for name, path in report.drift.switches.items():
        yield Quoted(name), " is a new switch, in ", Quoted(path), "; the recipe does not set it"


def _tables(report: BumpReport) -> Iterator[Line]:
    for table in report.drift.tables:
        path = Quoted(table.path)
        if table.problem:
            yield path, " has changed, but cannot be read: ", Quoted(table.problem)
        for verb, columns in (("gains", table.columns_added), ("loses", table.columns_removed)):
            if columns:
                yield path, f" {verb} {counted(len(columns), 'column')}: ", _list(columns)
        for verb, rows in (("loses", table.removed), ("gains", table.added)):
            for row in rows:
                cells = " ".join(f"{column}={value}" for column, value in row.items())
                yield path, f" {verb} the row ", Quoted(cells)


def _licenses(report: BumpReport) -> Iterator[Line]:
    alike: dict[tuple[str, tuple[str, ...], tuple[str, ...]], list[str]] = {}
    for item in report.drift.licenses:
        alike.setdefault((item.change, item.removed, item.added), []).append(item.path)
    for (change, removed, added), paths in alike.items():
        yield f"{change} ", Quoted(listing(paths, 3))
        for sign, lines in (("-", removed), ("+", added)):
            yield from (("  ", Quoted(f"{sign} {line}")) for line in lines[:_LICENSE_LINES])
            if len(lines) > _LICENSE_LINES:
                yield (f"  and {counted(len(lines) - _LICENSE_LINES, 'more line')}",)


def _list(items: Sequence[str]) -> str:
    return Quoted(listing(items, 20)) if items else "none"
