"""Simulates a build on more workers, from the step times that `build --timings --json` printed.

    python benchmarks/speed/workers.py BUILD.json [WORKERS…]

The build's own scheduler orders the steps. Each takes its recorded time, with no cost for sending
it to a worker and no limit on memory.
"""

import json
import sys
from pathlib import Path
from typing import Any

from build_tools._build.compile.schedule import Job, simulated_seconds


def simulation(timings: dict[str, Any], counts: list[int]) -> dict[str, object]:
    steps = timings["steps"]
    jobs = [
        Job(str(position), step["seconds"], step["peak_gb"], frozenset(map(str, step["after"])))
        for position, step in enumerate(steps)
    ]
    linking = timings["seconds"] - max(step["stages"][-1]["end"] for step in steps)
    return {
        "measured_seconds": {timings["jobs"]: round(timings["seconds"])},
        "simulated_seconds": {n: round(simulated_seconds(jobs, n) + linking) for n in counts},
        "critical_path": {
            step["title"].rpartition("/")[2]: round(step["seconds"])
            for step in steps
            if step["critical"]
        },
    }


if __name__ == "__main__":
    recorded = json.loads(Path(sys.argv[1]).read_bytes())["wheels"][0]["timings"]
    print(json.dumps(simulation(recorded, [*map(int, sys.argv[2:])] or [2, 8, 32, 128]), indent=1))
