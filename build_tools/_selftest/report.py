"""The result of a smoke run."""

import dataclasses
from dataclasses import dataclass
from typing import Any, Literal

from .case import RESULT

Status = Literal["passed", "failed", "not run"]
STATUSES: tuple[Status, ...] = ("passed", "failed", "not run")
EXIT_CODES: dict[Status, int] = {"passed": 0, "failed": 1, "not run": 3}


@dataclass(frozen=True)
class CheckResult:
    name: str
    status: Status | Literal["waived"]
    detail: str = ""


@dataclass(frozen=True)
class CaseResult:
    case: str
    arch: str
    status: Status
    reason: str = ""
    device: str | None = None
    error: float | None = None  # the largest relative error against the reference
    seconds: float = 0.0
    checks: tuple[CheckResult, ...] = ()

    @property
    def is_unfinished(self) -> bool:
        """It started on a device, but neither passed nor failed."""
        return self.status == "not run" and bool(self.checks)

    @property
    def setbacks(self) -> list[CheckResult]:
        """The checks that caused its status, except those skipped for a missing result."""
        found = [check for check in self.checks if check.status == self.status != "passed"]
        return found[:1] if self.is_unfinished and found[0].name == RESULT else found


@dataclass(frozen=True)
class Timing:
    case: str
    arch: str
    status: Status
    reason: str = ""
    old_microseconds: float | None = None
    new_microseconds: float | None = None
    ratio: float | None = None  # new over old: the median of the rounds' ratios


@dataclass(frozen=True)
class Run:
    """The results under one interpreter."""

    python: str
    python_version: str | None = None
    torch: str | None = None
    problem: str | None = None  # what kept cases from running
    broken: bool = False  # whether that is the wheel's fault
    cases: tuple[CaseResult, ...] = ()
    operators_without_case: tuple[str, ...] = ()
    timings: tuple[Timing, ...] = ()
    python_objects_without_case: tuple[str, ...] = ()  # functions and classes
    emulated: bool = False  # the interpreter is for another CPU, and ran under qemu

    @property
    def status(self) -> Status:
        cases = {case.status for case in self.cases}
        timings = {timing.status for timing in self.timings}
        if self.broken or "failed" in cases | timings:
            return "failed"
        unfinished = any(case.is_unfinished for case in self.cases)
        if self.problem or "passed" not in cases or unfinished or timings == {"not run"}:
            return "not run"
        return "passed"


@dataclass(frozen=True)
class SmokeReport:
    wheel: str
    version: str
    compile_backend: str
    runs: tuple[Run, ...]
    sha256: str | None = None  # of the wheel's file, where there is one

    @property
    def status(self) -> Status:
        statuses = {run.status for run in self.runs}
        if "failed" in statuses:
            return "failed"
        return "passed" if statuses == {"passed"} else "not run"

    @property
    def ok(self) -> bool:
        return self.status == "passed"

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.status]

    def as_json(self) -> dict[str, Any]:
        runs = [{"status": run.status, **dataclasses.asdict(run)} for run in self.runs]
        return {"ok": self.ok, "status": self.status, **dataclasses.asdict(self), "runs": runs}
