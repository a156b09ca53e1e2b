"""Times the README's build command as a new machine would run it, and finds its peak memory.

    python benchmarks/cold_build.py flashmla [BUILD OPTIONS]

It clones the committed tree, so there is no .venv, and gives the tool and pip empty caches.
"""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

REPOSITORY = Path(__file__).resolve().parent.parent
SAMPLE_SECONDS = 0.25


def resident_bytes(root: psutil.Process) -> int:
    total = 0
    with contextlib.suppress(psutil.NoSuchProcess):
        for process in (root, *root.children(recursive=True)):
            with contextlib.suppress(psutil.NoSuchProcess):
                total += process.memory_info().rss
    return total


def measure(arguments: list[str], scratch: Path) -> dict[str, object]:
    clone, cache = scratch / "clone", scratch / "cache"
    subprocess.run(["git", "clone", "--quiet", REPOSITORY, clone], check=True)
    environment = {**os.environ, "KERNEL_WHEELS_CACHE": str(cache), "PIP_NO_CACHE_DIR": "1"}
    command = ["scripts/kernel-wheels", "build", *arguments]
    started, peak = time.monotonic(), 0
    with subprocess.Popen(command, cwd=clone, env=environment, stdout=sys.stderr) as build:
        watched = psutil.Process(build.pid)
        while build.poll() is None:
            peak = max(peak, resident_bytes(watched))
            time.sleep(SAMPLE_SECONDS)
    if build.returncode:
        raise SystemExit(build.returncode)
    seconds = time.monotonic() - started
    used = subprocess.run(["du", "-sk", cache], check=True, capture_output=True).stdout.split()[0]
    return {
        "command": " ".join(command),
        "cpus": len(os.sched_getaffinity(0)),
        "seconds": round(seconds),
        "peak_memory_gb": round(peak / 1e9, 1),
        "cache_gb": round(int(used) * 1024 / 1e9, 1),
        "wheel_mb": {w.name: round(w.stat().st_size / 1e6, 1) for w in clone.glob("wheels/*.whl")},
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        print(json.dumps(measure(sys.argv[1:], Path(folder)), indent=2))
