"""Runs scikit-build-core, logging all that it prints and reporting Ninja's progress."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Mapping
from pathlib import Path

from build_tools._build.context import Build
from build_tools._build.timing.progress import ProgressTracker
from build_tools._sources.sync import EPOCH
from build_tools._toolchains.diagnostics import STATUS_FORMAT
from build_tools._util.process import start
from build_tools._util.reporter import Progress

CHILDREN = Path(__file__).parent / "children"

# CFLAGS, CPATH, NVCC_PREPEND_FLAGS and the like would change the wheel without changing the lock.
_INHERITED = ("HOME", "LD_LIBRARY_PATH", "PATH", "PYTHONHOME", "PYTHONPATH", "PYTHONUSERBASE")


def build_environment(build: Build) -> dict[str, str]:
    # sccache probes clang without our flags, and conda's config file breaks on a path with a space.
    is_conda = build.toolchain.origin == "provisioned"
    return {
        **{name: os.environ[name] for name in _INHERITED if name in os.environ},
        **({"CLANG_NO_DEFAULT_CONFIG": "1"} if is_conda else {}),
        "LC_ALL": "C",
        "NINJA_STATUS": STATUS_FORMAT,
        "PYTHONUNBUFFERED": "1",
        "PYTHONUTF8": "1",
        "SOURCE_DATE_EPOCH": str(EPOCH),  # for __DATE__ and __TIME__
        "TMPDIR": str(build.scratch),
        "TZ": "UTC0",  # for __TIMESTAMP__
    }


def run_backend(
    build: Build, tracker: ProgressTracker, jobs: int, variables: Mapping[str, str]
) -> str | None:
    """Fills `build.draft` and returns None, or returns the failed run's output."""
    shutil.rmtree(build.draft, ignore_errors=True)
    libraries_only = [build.toolchain.compilers.cxx] if build.development else []
    lines = []
    last: Progress | None = None
    with (
        build.log.open("ab", buffering=0) as log,
        start(
            [sys.executable, CHILDREN / "backend.py", build.draft, str(jobs), *libraries_only],
            cwd=build.project,
            env={**build_environment(build), **variables},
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
                build.reporter.progress(progress)
                last = progress
            elif last and raw.startswith(b"FAILED: ") and b".so" not in raw:
                build.reporter.warn(f"{last.finished} failed; running jobs will finish first")
        process.wait()
    return "".join(lines) if process.returncode else None
