"""The time to import a wheel's module after torch, beside its pybind build's.

    python benchmarks/calls/import_time.py FOLDER WHEEL... [--pybind WHEEL]

The arguments are those of eager_call.py. For any other fork, --pybind is the wheel of its own
setup.py. The builds take turns, each time in a fresh process.
"""

import argparse
import json
import statistics
import subprocess
import sys
from pathlib import Path

from builds import Builds, prepare

IMPORT = """import importlib, sys, time, torch
sys.path.insert(0, sys.argv[1])
started = time.perf_counter()
importlib.import_module(sys.argv[2])
print(time.perf_counter() - started)"""
# What torch alone takes to define the wheel's operators and to make their objects, with no kernel.
DEFINE = """import json, pathlib, sys, time, torch
record = json.loads(next(pathlib.Path(sys.argv[1]).rglob("kernel-wheels.json")).read_text())
started = time.perf_counter()
library = torch.library.Library("bare", "DEF")
for op in record["operators"]:
    library.define(op["schema"])
for op in record["operators"]:
    getattr(getattr(torch.ops.bare, op["name"]), op["overload"] or "default")
print(time.perf_counter() - started)"""


def measure(builds: Builds, rounds: int) -> dict[str, float]:
    def milliseconds(program: str, site: Path) -> float:
        command = [sys.executable, "-c", program, str(site), builds.module]
        return float(subprocess.check_output(command)) * 1e3

    ways = {
        "pybind": (IMPORT, builds.pybind),
        "ours": (IMPORT, builds.ours),
        "definitions_alone": (DEFINE, builds.ours),
    }
    runs = [{way: milliseconds(*how) for way, how in ways.items()} for _ in range(rounds)]
    row = {f"{way}_ms": statistics.median(run[way] for run in runs) for way in ways}
    row["ratio"] = row["ours_ms"] / row["pybind_ms"]
    return {key: round(value, 2) for key, value in row.items()}


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("wheels", type=Path, nargs="+")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--pybind", type=Path)
    options = parser.parse_args()
    for wheel in options.wheels:
        builds = prepare(wheel, options.folder, options.pybind)
        print(json.dumps({"import": builds.module, **measure(builds, options.rounds)}), flush=True)


if __name__ == "__main__":
    main()
