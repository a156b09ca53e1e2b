"""The memory that a build takes from the machine, measured in one way for both sides."""

import contextlib
import subprocess
import time

import psutil

SPARE_BYTES = 2.5e9
SAMPLE_SECONDS = 0.25


class OutOfMemoryError(Exception):
    """The build was stopped, as a machine without swap may hang instead."""


def wait_for_peak(build: subprocess.Popen[bytes]) -> int:
    """The largest sum of resident memory over the build's processes."""
    root, peak = psutil.Process(build.pid), 0
    while build.poll() is None:
        total, processes = 0, []
        with contextlib.suppress(psutil.NoSuchProcess):
            processes = [root, *root.children(recursive=True)]
        for process in processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                total += process.memory_info().rss
        peak = max(peak, total)
        if psutil.virtual_memory().available < SPARE_BYTES:
            for process in processes:  # each compiler has a process group of its own
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
            raise OutOfMemoryError(f"stopped at {peak / 1e9:.1f} GB of memory")
        time.sleep(SAMPLE_SECONDS)
    if build.returncode:
        raise subprocess.CalledProcessError(build.returncode, build.args)
    return peak
