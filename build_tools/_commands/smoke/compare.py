"""Times the same cases on two wheels, in turn.

The two share their operators' names, so each runs in its own process. Only one runs at a time.
"""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field

from build_tools._selftest.child import Child, ChildLostError
from build_tools._selftest.installed import Installed
from build_tools._selftest.report import Run, Timing
from build_tools._selftest.runner import devices_by_arch

# Times vary with the memory layout of a process, so several processes are measured.
_PROCESS_PAIRS = 3
_ROUNDS = 8


@dataclass
class _Samples:
    case: str
    arch: str
    old: list[float] = field(default_factory=list)
    new: list[float] = field(default_factory=list)
    problem: Timing | None = None  # set if it could not be timed


def compare_speed(
    run: Run, new: Installed, old: Installed, timeout: float, threshold: float
) -> tuple[Timing, ...]:
    """Times the cases that passed. Both wheels run the new wheel's cases."""
    pending = [_Samples(case.case, case.arch) for case in run.cases if case.status == "passed"]
    for _ in range(_PROCESS_PAIRS if pending else 0):
        with (
            Child(run.python, new, new.cases) as after,
            Child(run.python, old, new.cases) as before,
        ):
            after.launch()
            before.launch()
            for samples in pending:
                samples.problem = samples.problem or _sample(samples, after, before, new, timeout)
    return tuple(s.problem or timing_of(s.case, s.arch, s.old, s.new, threshold) for s in pending)


def _sample(
    samples: _Samples, after: Child, before: Child, new: Installed, timeout: float
) -> Timing | None:
    case, arch = samples.case, samples.arch
    child = after
    try:
        survey = after.survey()
        if not any(found["timed"] for found in survey["cases"] if found["name"] == case):
            return Timing(case, arch, "not run", "the case is not timed")
        device = devices_by_arch(new, survey)[arch]["device"]
        turns = [(before, samples.old), (after, samples.new)]
        for _ in range(_ROUNDS):
            for child, times in turns:
                if problem := child.survey().get("problem"):
                    raise ChildLostError(problem)
                reply = child.ask("time", timeout, case=case, device=device)
                if reply["status"] != "passed":
                    raise ChildLostError(reply["detail"])
                times.append(reply["seconds"])
            turns.reverse()  # so that a drifting clock favours neither
    except ChildLostError as error:
        cause = str(error).partition("\n")[0]
        if child is before:
            return Timing(case, arch, "not run", f"the old wheel cannot run it: {cause}")
        return Timing(case, arch, "failed", f"timing it failed: {cause}")
    return None


def timing_of(
    case: str, arch: str, old: Sequence[float], new: Sequence[float], threshold: float
) -> Timing:
    ratio = statistics.median(after / before for before, after in zip(old, new, strict=True))
    slower = (ratio - 1) * 100
    medians = statistics.median(old) * 1e6, statistics.median(new) * 1e6
    if slower <= threshold:
        return Timing(case, arch, "passed", "", *medians, ratio)
    reason = f"{slower:.1f}% slower, past the threshold of {threshold:g}%"
    return Timing(case, arch, "failed", reason, *medians, ratio)
