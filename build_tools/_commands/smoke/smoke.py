"""Runs a wheel's smoke cases on this machine, and times it against an older wheel."""

import math
import os
import tempfile
from dataclasses import replace
from pathlib import Path

from build_tools._commands.smoke.compare import compare_speed
from build_tools._selftest.installed import Installed
from build_tools._selftest.record import RECORD_FILE
from build_tools._selftest.report import SmokeReport
from build_tools._selftest.runner import run_smoke
from build_tools._selftest.settings import SmokeOptions, UsageError
from build_tools._util import InputError, Reporter
from build_tools._wheel.archive import Archive, open_wheel

DEFAULT_THRESHOLD = 3.0


def smoke(
    wheel: str | os.PathLike[str],
    options: SmokeOptions | None = None,
    *,
    compare: str | os.PathLike[str] | None = None,
    threshold: float = DEFAULT_THRESHOLD,
    reporter: Reporter | None = None,
) -> SmokeReport:
    """Check `ok` in the report: a failed case, or one slower than in `compare`, raises no error."""
    options, reporter = options or SmokeOptions(), reporter or Reporter()
    if not 0 <= threshold < math.inf:
        raise InputError(f"--threshold must be a percentage of 0 or more, not {threshold}")
    with tempfile.TemporaryDirectory(prefix="kernel-wheels-smoke-") as scratch:
        with open_wheel(Path(wheel)) as archive:
            new, sha256 = _unpack(archive, Path(scratch, "new")), archive.sha256()
        old = None
        if compare is not None:
            with open_wheel(Path(compare)) as archive:
                old = _unpack(archive, Path(scratch, "old"))
        if old and old.record["module"] != new.record["module"]:
            raise InputError(
                f"{compare} contains {old.record['module']}, and {wheel} contains "
                f"{new.record['module']}. Compare two builds of one recipe."
            )
        try:
            with reporter.step(f"{new.record['wheel']}: smoke cases"):
                report = replace(run_smoke(new, options, reporter.note), sha256=sha256)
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


def _unpack(archive: Archive, site: Path) -> Installed:
    if (name := archive.record_name()) is None:
        raise InputError(
            f"{archive.filename} was not built by kernel-wheels, so it has no smoke cases: "
            f"it does not have exactly one {RECORD_FILE}."
        )
    archive.extractall(site)
    return Installed.at((site / name).parent)
