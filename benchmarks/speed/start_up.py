"""`--help`, `plan` with sources cached, and `plan` on ten times the units, as fresh processes.

python benchmarks/speed/start_up.py
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
ROUNDS = 7
UNITS_IN_A_GROUP = 50
HEAD = """format = 1
wheel = { name = "many", version = "1" }
source = { path = "../../fork" }
library = { module = "many", backend = "cuda", archs = ["sm_90a", "sm_100a"] }
"""


def measure(*arguments: str | Path) -> dict[str, float]:
    times, memory = [], 0
    for _ in range(ROUNDS + 1):  # the first fills the caches
        started = time.perf_counter()
        command = [sys.executable, "-m", "build_tools", *arguments]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as child:
            _, status, usage = os.wait4(child.pid, 0)
        if status:
            raise SystemExit(f"{command} failed")
        times.append(time.perf_counter() - started)
        memory = usage.ru_maxrss
    return {"seconds": round(statistics.median(times[1:]), 3), "mb": round(memory * 1024 / 1e6)}


def plan_of(units: int) -> dict[str, float]:
    """Its groups grow in number too, as a real recipe's would."""
    with tempfile.TemporaryDirectory() as name:
        root, recipe = Path(name), HEAD
        for group in range(units // UNITS_IN_A_GROUP):
            (root / f"fork/g{group}").mkdir(parents=True)
            for unit in range(UNITS_IN_A_GROUP):
                (root / f"fork/g{group}/u{unit}.cu").write_text(f"// {unit}\n")
            arch = ("sm_90a", "sm_100a")[group % 2]
            recipe += f'[[units]]\nsources = ["g{group}/*.cu"]\narchs = ["{arch}"]\n'
        (root / "kernels/many").mkdir(parents=True)
        (root / "kernels/many/kernel.toml").write_text(recipe)
        return measure("-C", root, "plan", "many", "--json")


if __name__ == "__main__":
    small, large = plan_of(2_000), plan_of(20_000)
    figures = {
        "help": measure("--help"),
        "plan flashmla": measure("-C", REPOSITORY, "plan", "flashmla"),
        "2,000 units": small,
        "20,000 units": large,
        "growth": {key: round(large[key] / small[key], 1) for key in small},
    }
    print(json.dumps(figures, indent=1))
