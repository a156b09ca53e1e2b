"""A report as JUnit XML: a suite for each interpreter and arch. "Not run" is a skip."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from .report import Run, SmokeReport, Status
from .table import printable

_ELEMENTS = {"passed": "system-out", "failed": "failure", "not run": "skipped"}


class _Entry(NamedTuple):
    suite: str
    name: str
    status: Status
    message: str
    text: str = ""
    seconds: float = 0.0


def as_junit(report: SmokeReport) -> bytes:
    root = Element("testsuites", name=printable(f"{report.wheel} {report.version}"))
    for run in report.runs:
        where = f"Python {run.python_version}, torch {run.torch}" if run.torch else run.python
        where += ", under emulation" if run.emulated else ""
        entries = list(_entries(run))
        for name in dict.fromkeys(entry.suite for entry in entries):
            own = [entry for entry in entries if entry.suite == name]
            root.append(_suite(printable(f"{report.wheel} {name} ({where})"), own))
    indent(root)
    return bytes(tostring(root, encoding="utf-8", xml_declaration=True)) + b"\n"


def _entries(run: Run) -> Iterator[_Entry]:
    if run.problem:
        yield _Entry("self-test", "start", run.status, run.problem.splitlines()[0], run.problem)
    for case in run.cases:
        checks = "\n".join(f"{c.name}: {c.status} {c.detail}".strip() for c in case.checks)
        yield _Entry(case.arch, case.case, case.status, case.reason, checks, case.seconds)
    for timing in run.timings:
        ratio = f"new/old: {timing.ratio:.3f}" if timing.ratio else ""
        yield _Entry(timing.arch, f"{timing.case} [speed]", timing.status, timing.reason, ratio)
    for operator in run.operators_without_case:
        yield _Entry("operators", operator, "not run", "it has no case")
    for name in run.python_objects_without_case:
        yield _Entry("Python objects", name, "not run", "it has no case")


def _suite(name: str, entries: list[_Entry]) -> Element:
    counts = Counter(entry.status for entry in entries)
    suite = Element("testsuite", name=name, tests=str(len(entries)), failures=str(counts["failed"]))
    seconds = sum(entry.seconds for entry in entries)
    suite.attrib.update(errors="0", skipped=str(counts["not run"]), time=f"{seconds:.3f}")
    for entry in entries:
        title, time = printable(entry.name), f"{entry.seconds:.3f}"
        case = SubElement(suite, "testcase", name=title, classname=name, time=time)
        message = {} if entry.status == "passed" else {"message": printable(entry.message)}
        SubElement(case, _ELEMENTS[entry.status], message).text = printable(entry.text)
    return suite
