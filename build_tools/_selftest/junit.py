"""A report as JUnit XML: a suite for each interpreter and arch. "Not run" is a skip."""

from collections.abc import Iterator
from dataclasses import dataclass
from xml.etree import ElementTree

from .report import Run, SmokeReport, Status
from .table import printable

_ELEMENTS: dict[Status, str] = {"failed": "failure", "not run": "skipped"}


@dataclass(frozen=True)
class _Entry:
    suite: str
    name: str
    status: Status
    message: str
    text: str = ""
    seconds: float = 0.0


def as_junit(report: SmokeReport) -> bytes:
    root = ElementTree.Element("testsuites", name=printable(f"{report.wheel} {report.version}"))
    for run in report.runs:
        suites: dict[str, list[_Entry]] = {}
        for entry in _entries(run):
            suites.setdefault(entry.suite, []).append(entry)
        for name, entries in suites.items():
            where = f"Python {run.python_version}, torch {run.torch}" if run.torch else run.python
            root.append(_suite(printable(f"{report.wheel} {name} ({where})"), entries))
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
    return document + b"\n"


def _entries(run: Run) -> Iterator[_Entry]:
    if run.problem:
        yield _Entry("self-test", "start", run.status, run.problem.splitlines()[0], run.problem)
    for case in run.cases:
        checks = (f"{c.name}: {c.status} {c.detail}".strip() for c in case.checks)
        yield _Entry(
            case.arch, case.case, case.status, case.reason, "\n".join(checks), case.seconds
        )
    for timing in run.timings:
        ratio = f"new/old: {timing.ratio:.3f}" if timing.ratio else ""
        yield _Entry(timing.arch, f"{timing.case} [speed]", timing.status, timing.reason, ratio)
    for operator in run.operators_without_case:
        yield _Entry("operators", operator, "not run", "it has no case")


def _suite(name: str, entries: list[_Entry]) -> ElementTree.Element:
    suite = ElementTree.Element(
        "testsuite",
        name=name,
        tests=str(len(entries)),
        failures=str(sum(entry.status == "failed" for entry in entries)),
        errors="0",
        skipped=str(sum(entry.status == "not run" for entry in entries)),
        time=f"{sum(entry.seconds for entry in entries):.3f}",
    )
    for entry in entries:
        case = ElementTree.SubElement(
            suite,
            "testcase",
            name=printable(entry.name),
            classname=name,
            time=f"{entry.seconds:.3f}",
        )
        if entry.status in _ELEMENTS:
            body = ElementTree.SubElement(
                case, _ELEMENTS[entry.status], message=printable(entry.message)
            )
        else:
            body = ElementTree.SubElement(case, "system-out")
        body.text = printable(entry.text)
    return suite
