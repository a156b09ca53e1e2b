"""Times `audit` beside `auditwheel show` on other projects' wheels, and finds their peak memory.

python benchmarks/audit_speed.py [NAME...]
"""

import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

from build_tools import Options, Reporter
from build_tools._sources.pypi import cached_archive

ROUNDS = 5
PEERS = {
    "sgl-flash-mla": (
        "1.0.0",
        "cp310-abi3-manylinux2014_x86_64",
        "95d2761376337af4568dbadedc1807b0d90e4d8383c63fa859518a34937392b3",
    ),
    "tokenspeed-flashmla": (
        "1.0.0.post20260924",
        "cp311-cp311-manylinux_2_28_x86_64",
        "f8019fd001240da7fff82f2707f5093342d9bb03f93fa2b83dbf84931dde5f30",
    ),
    "sglang-kernel": (
        "0.4.10",
        "cp310-abi3-manylinux2014_x86_64",
        "043cbe4a10e7887ea1b25599b729ff1ce115a0d5217b2c177aff9f9ae5327724",
    ),
}
TOOLS = {"audit": ("build_tools", "audit"), "auditwheel": ("auditwheel", "show")}


def peer(name: str) -> Path:
    """The wheel in the cache, under its own file name."""
    version, tag, sha256 = PEERS[name]
    archive = cached_archive(name, version, sha256, Options().open_cache(Reporter())).resolve()
    link = archive.with_name(f"{name.replace('-', '_')}-{version}-{tag}.whl")
    if not link.exists():
        link.hardlink_to(archive)
    return link


def run_once(tool: str, wheel: Path) -> tuple[float, float]:
    """Seconds, and peak resident megabytes."""
    command = [sys.executable, "-m", *TOOLS[tool], str(wheel)]
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        assert child.stdout
        report = child.stdout.read()
        usage = os.wait4(child.pid, 0)[2]
    if wheel.name not in "".join(report.decode().split()):
        raise SystemExit(f"{tool} gave no report on {wheel.name}")
    return time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e6


def measure(wheel: Path) -> dict[str, object]:
    rounds = [{tool: run_once(tool, wheel) for tool in TOOLS} for _ in range(ROUNDS)]
    seconds = {tool: statistics.median(run[tool][0] for run in rounds) for tool in TOOLS}
    return {
        "wheel_mb": round(wheel.stat().st_size / 1e6),
        "seconds": {tool: round(value, 2) for tool, value in seconds.items()},
        "ratio": round(seconds["audit"] / seconds["auditwheel"], 2),
        "peak_memory_mb": {tool: round(max(run[tool][1] for run in rounds)) for tool in TOOLS},
    }


if __name__ == "__main__":
    print(json.dumps({name: measure(peer(name)) for name in sys.argv[1:] or PEERS}, indent=2))
