"""The CPU time to compile the example's binding unit, against the bridge of another commit.

    python benchmarks/speed/binding_unit.py REV

It uses the machine's g++ and the installed torch's headers.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from build_tools import Options, Reporter
from build_tools._toolchains import torch_headers

REPOSITORY = Path(__file__).resolve().parents[2]
UNIT = REPOSITORY / "examples/demo_fork/csrc/api.cpp"
BRIDGE = "build_tools/bridge/include"
ROUNDS = 5


def cpu_seconds(root: Path, headers: Path) -> float:
    flags = ["-std=c++17", "-O3", "-DKERNEL_WHEELS_BACKEND_CPU", f"-I{root / BRIDGE}"]
    with subprocess.Popen(
        ["g++", *flags, "-isystem", headers, "-c", UNIT, "-o", os.devnull]
    ) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"{UNIT} does not compile against {root / BRIDGE}")
    return usage.ru_utime + usage.ru_stime


if __name__ == "__main__":
    include = torch_headers.on_machine("2.10", Options().open_cache(Reporter()))
    with tempfile.TemporaryDirectory() as other:
        archive = subprocess.check_output(["git", "archive", sys.argv[1], BRIDGE], cwd=REPOSITORY)
        subprocess.run(["tar", "-x", "-C", other], input=archive, check=True)
        rounds = [
            [cpu_seconds(r, include) for r in (Path(other), REPOSITORY)] for _ in range(ROUNDS)
        ]
    before, now = map(min, zip(*rounds, strict=True))
    print(
        json.dumps(
            {"other": round(before, 2), "this": round(now, 2), "ratio": round(now / before, 2)}
        )
    )
