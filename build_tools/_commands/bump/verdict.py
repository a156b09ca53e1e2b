"""The first lines of a report: whether the bump is safe to merge, and what to do next."""

from collections.abc import Iterator, Sequence
from typing import Literal

from build_tools._commands.bump.report import BumpReport
from build_tools._commands.bump.sections import Line, Quoted
from build_tools._util import counted, listing

Status = Literal["safe", "review", "stopped"]
_NAMES_SHOWN = 6
_LONGEST_REASON = 240
_HEADLINES = {
    "safe": "Safe to merge: the checks found nothing to review.",
    "review": "Review before you merge.",
    "stopped": "Not safe to merge.",
}


def status(report: BumpReport) -> Status:
    if not report.ok:
        return "stopped"
    return "review" if report.forced or any(_findings(report)) else "safe"


def verdict(report: BumpReport) -> list[Line]:
    """At most nine lines, so ten with the title. The first is the headline."""
    lines: list[Line] = [(_HEADLINES[status(report)],)]
    messages = {str(failure): failure.message for failure in report.failed_checks}
    if reasons := [
        messages.get(text, text) for text in (*report.problems, *map(str, report.forced))
    ]:
        label = "Forced past: " if report.ok else "Stopped: "
        more = f" ({len(reasons) - 1} more below)" if reasons[1:] else ""
        lines.append((label, _shortened(reasons[0]), more))
    lines += _findings(report)
    return [*lines, ("Checked: ", *_checked(report)), ("Next: ", _next_step(report))]


def _findings(report: BumpReport) -> Iterator[Line]:
    operators = report.operators
    patches = [
        f"{patch.name} ({'retired' if patch.is_obsolete else _in_words(patch.status)})"
        for patch in report.patches
        if patch.needs_review
    ]
    for label, names in (
        ("Operators lost: ", [change.name for change in operators if not change.new]),
        ("Operators changed: ", [change.name for change in operators if change.old and change.new]),
        ("Patches to look at: ", patches),
    ):
        if names:
            yield label, Quoted(listing(names, _NAMES_SHOWN))
    if report.warnings:
        more = f" ({len(report.warnings) - 1} more below)" if report.warnings[1:] else ""
        yield "Warning: ", _shortened(report.warnings[0]), more
    if topics := list(_other_topics(report)):
        yield "Also see: ", ", ".join(topics) + "."


def _in_words(status: str) -> str:
    return status.replace("not-needed", "no longer needed")


def _other_topics(report: BumpReport) -> Iterator[str]:
    drift = report.drift
    is_parsed = report.build_read != "run"
    edited = {edit.key.partition(".")[2] for edit in report.recipe_edits}
    topics: dict[str, Sequence[object] | bool] = {
        "build files changed": is_parsed and bool(drift.changed_build_files),
        "archs changed": "archs" in edited or (is_parsed and drift.archs.missing),
        "modules changed": "module" in edited,
        "files that the recipe does not take": drift.untaken,
        "kernel tables changed": drift.tables,
        "licences changed": drift.licenses,
        counted(len(drift.leftovers), "possible debug leftover"): drift.leftovers,
        "commits were dropped": report.step.dropped_commits,
    }
    return (topic for topic, found in topics.items() if found)


def _checked(report: BumpReport) -> Line:
    build = {
        "run": "the fork's build was run at both pins",
        "parsed": "build files were only parsed",
        "unchanged": "the fork's files are the same at both pins",
    }[report.build_read]
    compiled = "compiled and audited, not run" if report.verified else "not compiled"
    return (f"{build}; the new pin was {compiled}.",)


def _next_step(report: BumpReport) -> str:
    can_read = report.build_read == "parsed" and not report.build_unreadable
    should_read = can_read and bool(report.drift.changed_build_files)
    read = "--read-build, which runs the fork's build script"
    if report.scratch_tree:
        return "resolve the conflict, then run bump --continue."
    if any(patch.status == "conflict" for patch in report.patches):
        return "run it without --dry-run, and resolve the conflict."
    if not report.ok and report.written:
        return "commit the written files yourself."
    if not report.ok:
        other = f" Or use {read}." if should_read else ""
        return f"do what the Problems section says, and run it again.{other}"
    if should_read:
        return f"read the changed build files, or redo this bump with {read}."
    if report.dry_run:
        return "run it without --dry-run."
    return f"{'' if report.verified else 'build it, '}run the smoke test, and merge."


def _shortened(text: str) -> Quoted:
    line = " ".join(text.split())
    return Quoted(line if len(line) <= _LONGEST_REASON else f"{line[:_LONGEST_REASON]}...")
