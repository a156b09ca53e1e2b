"""Runs scikit-build-core, logging all that it prints and reporting Ninja's progress."""

import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from build_tools._build.layout import Layout, staged_path
from build_tools._plan.model import Unit
from build_tools._report import Progress, Reporter

CHILDREN = Path(__file__).parent / "children"
STATUS_LINE = re.compile(r"\[ninja (\d+)/(\d+)\] (.*)")

# CFLAGS, CPATH, NVCC_PREPEND_FLAGS and their kind would change the wheel behind the lock's back.
_INHERITED = ("HOME", "LD_LIBRARY_PATH", "PATH", "PYTHONHOME", "PYTHONPATH", "PYTHONUSERBASE")
# Roughly how much longer a device unit takes than any other job.
_DEVICE_WEIGHT = 8


def build_environment(layout: Layout) -> dict[str, str]:
    return {
        **{name: os.environ[name] for name in _INHERITED if name in os.environ},
        "LC_ALL": "C",
        "NINJA_STATUS": "[ninja %f/%t] ",
        "PYTHONUNBUFFERED": "1",
        "PYTHONUTF8": "1",
        "TMPDIR": str(layout.scratch),
    }


def run_backend(layout: Layout, units: Sequence[Unit], jobs: int, reporter: Reporter) -> str | None:
    """Leaves a wheel in `layout.draft` and returns None, or returns the failed run's output."""
    shutil.rmtree(layout.draft, ignore_errors=True)
    tracker = ProgressTracker(units)
    lines = []
    last: Progress | None = None
    with (
        layout.log.open("ab", buffering=0) as log,
        subprocess.Popen(
            [sys.executable, CHILDREN / "backend.py", layout.draft, str(jobs)],
            cwd=layout.project,
            env=build_environment(layout),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        ) as process,
    ):
        assert process.stdout
        for raw in process.stdout:
            log.write(raw)
            lines.append(raw.decode(errors="replace"))
            if progress := tracker.read(lines[-1], time.monotonic()):
                reporter.progress(progress)
                last = progress
            elif last and raw.startswith(b"FAILED: ") and raw.rstrip().endswith(b".o"):
                reporter.warn(f"{last.finished} failed; jobs already running are left to finish")
        process.wait()
    return "".join(lines) if process.returncode else None


class ProgressTracker:
    """Estimates the time left from the pace so far, counting device units for more."""

    def __init__(self, units: Sequence[Unit]) -> None:
        # CMake turns spaces into underscores in the names of objects.
        self._waiting = {staged_path(unit.source).replace(" ", "_"): unit for unit in units}
        self._device_units_waiting = sum(unit.language == "device" for unit in units)
        self._weight_done = 0
        self._pace_known = False
        self._started = time.monotonic()

    def read(self, line: str, now: float) -> Progress | None:
        status = STATUS_LINE.match(line)
        if not status:
            if not self._weight_done:  # still configuring
                self._started = now
            return None
        done, total, job = int(status[1]), int(status[2]), status[3]
        path = job.partition(".dir/")[2].removesuffix(".o")
        unit = self._waiting.pop(path, None)
        on_device = unit is not None and unit.language == "device"
        self._device_units_waiting -= on_device
        self._weight_done += _DEVICE_WEIGHT if on_device else 1
        jobs_left = total - done
        # The last job is the link; after a partial rebuild, most waiting units are up to date.
        heavy_left = min(self._device_units_waiting, max(jobs_left - 1, 0))
        weight_left = jobs_left + heavy_left * (_DEVICE_WEIGHT - 1)
        seconds_left = (now - self._started) / self._weight_done * weight_left
        name = unit.source if unit else path or f"link {job.rpartition(' ')[2]}"
        self._pace_known |= on_device or (unit is not None and not self._device_units_waiting)
        return Progress(done, total, name, seconds_left if self._pace_known else None)
