"""Decides which case runs on which device, and collects the workers' results."""

import difflib
import fnmatch
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from .case import CHECKS, RESULT
from .child import Child, ChildLostError, ChildTimeoutError, log
from .installed import Installed
from .record import python_objects
from .report import CaseResult, CheckResult, Run, SmokeReport, Status
from .settings import SmokeOptions, UsageError

Described = Mapping[str, Any]
Notify = Callable[[str], None]

_GPU_CHECKS = ("stream", "graph")
# These are still useful for a call whose result is wrong.
_INDEPENDENT_CHECKS = ("read-only", "fake")


def run_smoke(wheel: Installed, options: SmokeOptions, notify: Notify) -> SmokeReport:
    options.validate()
    for arch in options.arch:
        if arch not in wheel.archs:
            raise UsageError(f"--arch: the wheel has no {arch}, only {', '.join(wheel.archs)}")
    runs = [_run_under(python, wheel, options, notify) for python in options.interpreters()]
    record = wheel.record
    return SmokeReport(record["wheel"], record["version"], options.compile_backend, tuple(runs))


def devices_by_arch(wheel: Installed, survey: Described) -> dict[str, Described]:
    """The first device that runs each arch."""
    archs = ((wheel.arch_for(device), device) for device in survey["devices"][::-1])
    return {arch: device for arch, device in archs if arch}


def _run_under(python: str, wheel: Installed, options: SmokeOptions, notify: Notify) -> Run:
    with Child(python, wheel, wheel.cases) as child:
        try:
            survey = child.survey()
        except (ChildLostError, OSError) as error:
            return Run(python, problem=f"this interpreter did not start the self-test: {error}")
        run = Run(python, survey["python"], survey.get("torch"), emulated=survey["emulated"])
        if "problem" in survey:
            return replace(run, problem=survey["problem"], broken=survey.get("broken", False))
        covered = {name for case in survey["cases"] for name in case["operators"]}
        untested = tuple(name for name in wheel.operators if name not in covered)
        callables = python_objects(wheel.record, "function", "class")
        objects = tuple(name for name in callables if name not in covered)
        run = replace(run, operators_without_case=untested, python_objects_without_case=objects)
        if not survey["cases"]:
            return replace(run, problem="the wheel has no smoke case")
        cases = tuple(_results(child, wheel, survey, options, notify))
    ran = {case.arch for case in cases if case.status != "not run"}
    missed = [arch for arch in options.arch if arch not in ran]
    return replace(run, cases=cases, problem=f"no case ran on {missed[0]}" if missed else None)


def _results(
    child: Child, wheel: Installed, survey: Described, options: SmokeOptions, notify: Notify
) -> Iterator[CaseResult]:
    cases = _chosen(survey["cases"], options.case)
    devices = devices_by_arch(wheel, survey)
    for arch in dict.fromkeys(options.arch or wheel.archs):
        for case in cases:
            device = devices.get(arch)
            if reason := _why_not(case, arch, device, wheel, survey):
                log.debug("not running %s on %s: %s", case["name"], arch, reason)
                yield CaseResult(case["name"], arch, "not run", reason)
            elif device:
                result = _run_case(child, case, arch, device, options)
                notify(f"{result.case} on {arch}: {result.status}")
                yield result


def _chosen(cases: Sequence[Described], globs: Sequence[str]) -> list[Described]:
    names = [case["name"] for case in cases]
    wanted = set() if globs else set(names)
    for glob in globs:
        matched = [glob] if glob in names else fnmatch.filter(names, glob)
        if not matched:
            [nearest] = difflib.get_close_matches(glob, names, n=1, cutoff=0)
            raise UsageError(f"--case: {glob!r} matches no case. The nearest is {nearest!r}.")
        wanted.update(matched)
    return [case for case in cases if case["name"] in wanted]


def _why_not(
    case: Described, arch: str, device: Described | None, wheel: Installed, survey: Described
) -> str | None:
    if case["feature"] and not wheel.record["features"][case["feature"]]:
        return f"the wheel was built without the feature {case['feature']!r}"
    capabilities = [device["capability"]] if device else wheel.capabilities_of(arch)
    globs = case["capabilities"]
    if any(capabilities) and not any(fnmatch.filter(capabilities, glob) for glob in globs):
        kind = "compute capability " if wheel.record["cuda"] else ""
        return f"it is for {kind}{' or '.join(globs)}"
    if survey["unfit"]:
        return str(survey["unfit"])
    if device is None:
        present = ", ".join(dict.fromkeys(device["name"] for device in survey["devices"]))
        return f"no device here runs {arch}" + (f"; there is only {present}" if present else "")
    return device["unfit"] or None


def _run_case(
    child: Child, case: Described, arch: str, device: Described, options: SmokeOptions
) -> CaseResult:
    checks: list[CheckResult] = []
    error, spent, skip_reason, raised = None, 0.0, "", False
    for name in CHECKS:
        if name in _GPU_CHECKS and device["capability"] is None:
            continue
        if name in case["waive"]:
            checks.append(CheckResult(name, "waived", case["waive"][name]))
        elif skip_reason and (raised or name not in _INDEPENDENT_CHECKS):
            checks.append(CheckResult(name, "not run", skip_reason))
        else:
            # Without repeatable results, only the tolerance can be required in the other checks.
            exact = CheckResult("repeat", "passed") in checks
            request = {"case": case["name"], "device": device["device"], "check": name}
            request |= {"exact": exact, "backend": options.compile_backend}
            reply, seconds = _ask(child, request, options.timeout - spent)
            checks.append(CheckResult(name, reply["status"], reply.get("detail", "")))
            spent += seconds
            if reply.get("timed_out"):
                skip_reason, raised = "the case ran out of time", True
            elif name == RESULT:
                error, raised = reply.get("error"), not reply.get("returned")
                skip_reason = "" if reply["status"] == "passed" else "the result check did not pass"
    status, reason = _verdict(checks)
    return CaseResult(
        case["name"], arch, status, reason, device["name"], error, round(spent, 3), tuple(checks)
    )


def _ask(child: Child, request: Described, seconds: float) -> tuple[Described, float]:
    """The reply, and how long the check took."""
    started = time.monotonic()
    try:
        child.survey()
        started = time.monotonic()  # a restart does not count against the case
        reply = child.ask("check", seconds, **request)
    except ChildLostError as lost:
        timed_out = isinstance(lost, ChildTimeoutError)
        reply = {"status": "failed", "detail": str(lost), "timed_out": timed_out}
    return reply, time.monotonic() - started


def _verdict(checks: Sequence[CheckResult]) -> tuple[Status, str]:
    if failed := [check.name for check in checks if check.status == "failed"]:
        return "failed", f"checks that failed: {', '.join(failed)}"
    if missing := [check.name for check in checks if check.status == "not run"]:
        return "not run", f"could not check: {RESULT if RESULT in missing else ', '.join(missing)}"
    return "passed", ""
