"""Runs a wheel's smoke cases on this machine, and times it against an older wheel."""

import math
import os
import tempfile
from dataclasses import replace
from pathlib import Path

from build_tools._commands.smoke.compare import compare_speed
from build_tools._commands.smoke.scratch_install import install
from build_tools._selftest.report import SmokeReport
from build_tools._selftest.runner import run_smoke
from build_tools._selftest.settings import SmokeOptions, UsageError
from build_tools._util.errors import InputError
from build_tools._util.files import file_sha256
from build_tools._util.reporter import Reporter

DEFAULT_THRESHOLD = 3.0


def smoke(
    wheel: str | os.PathLike[str],
    options: SmokeOptions | None = None,
    *,
    compare: str | os.PathLike[str] | None = None,
    threshold: float = DEFAULT_THRESHOLD,
    reporter: Reporter | None = None,
) -> SmokeReport:
    """A case that fails, or is `threshold` percent slower than in `compare`, raises nothing."""
    options, reporter = options or SmokeOptions(), reporter or Reporter()
    if not 0 <= threshold < math.inf:
        raise InputError(f"--threshold must be a percentage of 0 or more, not {threshold}")
    with tempfile.TemporaryDirectory(prefix="kernel-wheels-smoke-") as scratch:
        new = install(Path(wheel), Path(scratch, "new"))
        old = install(Path(compare), Path(scratch, "old")) if compare is not None else None
        if old and old.record["module"] != new.record["module"]:
            raise InputError(
                f"{compare} holds {old.record['module']}, and {wheel} holds "
                f"{new.record['module']}. Compare two builds of one recipe."
            )
        try:
            with reporter.step(f"{new.record['wheel']}: smoke cases"):
                report = replace(
                    run_smoke(new, options, reporter.note), sha256=file_sha256(Path(wheel))
                )
        except UsageError as error:
            raise InputError(str(error)) from error
        if old is None:
            return report
        with reporter.step(f"{new.record['wheel']}: speed against {old.record['version']}"):
            runs = [
                replace(run, timings=compare_speed(run, new, old, options.timeout, threshold))
                for run in report.runs
            ]
        return replace(report, runs=tuple(runs))
