"""A report as text for a terminal."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence

from .report import STATUSES, CaseResult, CheckResult, Run, SmokeReport, Timing

# The output of a crashed kernel must not control a terminal or break an XML parser.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_MOST_NAMED = 3


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def as_table(report: SmokeReport) -> str:
    lines = [line for run in report.runs for line in _run_lines(report, run)]
    return printable("\n".join([*lines, f"{report.wheel} {report.version}: {report.status}"]))


def _run_lines(report: SmokeReport, run: Run) -> Iterator[str]:
    versions = f": Python {run.python_version}, torch {run.torch}" if run.torch else ""
    yield run.python + versions + (", under emulation" if run.emulated else "")
    if run.problem:
        yield _quoted(f"{run.status}: {run.problem}")
    if run.cases:
        yield ""
        yield from _columns([("case", "arch", "status", "error", ""), *map(_case_row, run.cases)])
    for case in run.cases:
        for check in case.setbacks:
            yield f"\n{case.case} on {case.arch}: {check.name} {check.status}"
            yield _quoted(check.detail)
    if run.timings:
        yield ""
        heading = ("timed case", "arch", "status", "old us", "new us", "new/old", "")
        yield from _columns([heading, *map(_timing_row, run.timings)])
    yield ""
    yield from _summary(report, run)
    yield ""


def _summary(report: SmokeReport, run: Run) -> Iterator[str]:
    yield from _waivers(run)
    if run.operators_without_case:
        yield f"operators with no case: {', '.join(run.operators_without_case)}"
    if run.python_objects_without_case:
        yield f"Python objects with no case: {', '.join(run.python_objects_without_case)}"
    if report.compile_backend != "inductor":
        yield f"torch.compile used the backend {report.compile_backend}"
    for arch in dict.fromkeys(case.arch for case in run.cases):
        cases = [case for case in run.cases if case.arch == arch]
        counts = Counter(case.status for case in cases)
        device = next((f" on {case.device}" for case in cases if case.device), "")
        yield f"{arch}{device}: " + ", ".join(f"{counts[status]} {status}" for status in STATUSES)


def _waivers(run: Run) -> Iterator[str]:
    waived: dict[CheckResult, dict[str, None]] = {}
    for case in run.cases:
        for check in case.checks:
            if check.status == "waived":
                waived.setdefault(check, {})[case.case] = None
    for check, names in waived.items():
        who = ", ".join(names) if len(names) <= _MOST_NAMED else f"{len(names)} cases"
        yield f"{check.name} is waived for {who}: {' '.join(check.detail.split())}"


def _case_row(case: CaseResult) -> Sequence[str]:
    error = "" if case.error is None else f"{case.error:.2g}"
    return case.case, case.arch, case.status, error, case.reason


def _timing_row(timing: Timing) -> Sequence[str]:
    times = (timing.old_microseconds, timing.new_microseconds)
    figures = ["" if time is None else f"{time:.2f}" for time in times]
    ratio = "" if timing.ratio is None else f"{timing.ratio:.3f}"
    return timing.case, timing.arch, timing.status, *figures, ratio, timing.reason


def _columns(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    cells = [[" ".join(cell.split()) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        yield "  ".join(map(str.ljust, row, widths)).rstrip()


def _quoted(text: str) -> str:
    # The bar keeps a line from being read as a command to a CI runner.
    return textwrap.indent(text, "  | ")
