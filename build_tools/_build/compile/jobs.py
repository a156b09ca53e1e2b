"""How many compilers to run at once."""

import itertools
from collections.abc import Mapping, Sequence

from build_tools._util import InputError, Reporter, counted, log
from build_tools._util.machine import Resources


def requested_jobs(jobs: int | None, environment: Mapping[str, str]) -> tuple[int, str] | None:
    """The count that the user set, and where."""
    origin = "MAX_JOBS" if jobs is None else "--jobs"
    text = environment.get("MAX_JOBS", "").strip() if jobs is None else str(jobs)
    if not text:
        return None
    if not text.isdecimal() or not 0 < float(text) <= 100_000:
        raise InputError(f"{origin} must be a whole number from 1 to 100000, not {text!r}")
    return int(text), origin


def choose_jobs(
    memory_gb: Sequence[float],
    resources: Resources,
    requested: tuple[int, str] | None,
    reporter: Reporter,
) -> int:
    """One for each CPU, unless even the lightest steps would not fit in memory together."""
    totals = itertools.accumulate(sorted(memory_gb))
    fitting = sum(total <= resources.memory_gb for total in totals)
    jobs = requested[0] if requested else max(1, min(resources.cpus, fitting))
    # Unless the user has set the count, a step waits until its memory is free.
    together = jobs if requested else 1
    peak = sum(sorted(memory_gb, reverse=True)[:together])
    if peak > resources.memory_gb:
        cause = f"{requested[1]}={jobs} is used, but " if requested else ""
        reporter.warn(
            f"{cause}{counted(together, 'job')} may need {peak:.0f} GB and "
            f"{resources.memory_gb:.1f} GB is available, so a compiler may be killed"
        )
    limits = f"there are {resources.cpus} CPUs and memory for {fitting} steps"
    reason = f"{requested[1]} says so" if requested else limits
    log.debug("running %d jobs, because %s", jobs, reason)
    return jobs
