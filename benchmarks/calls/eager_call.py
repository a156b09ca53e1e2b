"""The host's time for one eager call: through our wheel, through torch.ops, and through pybind.

    python benchmarks/calls/eager_call.py FOLDER WHEEL... [--forks FORKS_OUT]

Each wheel is that of `example`, `example_cuda`, or a recipe in this folder. FOLDER keeps their
pybind builds. FORKS_OUT is the folder that forks/run_tests.py has run on, which adds
causal-conv1d's update. The kernels are tiny, so the GPU keeps up and the host's cost is what shows.
"""

import argparse
import json
import statistics
import timeit
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from builds import Builds, prepare

ROUNDS, CALLS = 201, 400
# By module. All tensors are on the device under test.
STATEMENTS = {
    "calls": [
        "nothing()",
        "add(1, 2)",
        "numel(x)",
        "same(x)",
        "scale_(x, 1.0, False)",
        "scale_(x)",
        "scale_(x, is_negated=False, factor=1.0)",
        "attend(x, y, q, k, v, row, None, 0.5, -1, True)",
        "count([x, q, k, v])",
        "named(x, 'mean')",
        "pick(x, y)",
        "pick(x, 0.5)",
        "has_dtype(x, dtype)",
        "is_on(x, device)",
        "dtype_of(x)",
        "device_of(x)",
        "allocate((2, 64), dtype, device)",
        "like(x)",
        "pair(x)",
        "flat(x)",
        "transposed(x)",
    ],
    "demo_kernels._C": ["add_scaled_(y, x, 0.5)", "rms_norm(x, row, 1e-6)"],
    "causal_conv1d_cuda": ["causal_conv1d_update(step, state, weight, row, out, True, None, None)"],
}
WITHOUT_TENSORS = ("nothing()", "add(1, 2)")


def variables(device: str) -> dict[str, object]:
    shapes = {**dict.fromkeys("xyqkv", (1, 64)), "row": (64,), "weight": (64, 4)}
    shapes |= {"step": (1, 64, 1), "out": (1, 64, 1), "state": (1, 64, 4)}
    tensors = {name: torch.ones(shape, device=device) for name, shape in shapes.items()}
    return {**tensors, "dtype": torch.float32, "device": tensors["x"].device}


def measure(statement: str, modules: dict[str, Any], device: str) -> dict[str, float]:
    """The ways take turns. A ratio is the median of the rounds' ratios, so drift cancels."""
    name = statement.partition("(")[0]
    timers = {
        way: timeit.Timer(statement, globals={**variables(device), name: getattr(module, name)})
        for way, module in modules.items()
    }

    def nanoseconds(way: str) -> float:
        if device == "cuda":
            torch.cuda.synchronize()
        return timers[way].timeit(CALLS) / CALLS * 1e9

    ways = list(timers)
    orders = (ways[n % len(ways) :] + ways[: n % len(ways)] for n in range(ROUNDS))
    rounds = [{way: nanoseconds(way) for way in order} for order in orders]
    times = {f"{way}_ns": round(statistics.median(r[way] for r in rounds)) for way in ways}
    return times | {
        f"{way}_ratio": round(statistics.median(r[way] / r["pybind"] for r in rounds), 3)
        for way in ("ours", "torch_ops")
    }


def rows(builds: Builds) -> Iterator[dict[str, object]]:
    pybind, ours = builds.load_pybind(), builds.load_ours()
    space = getattr(torch.ops, ours.__kernel_wheels__["namespace"])
    modules = {"pybind": pybind, "ours": ours, "torch_ops": space}
    devices = ["cpu"] * (builds.module != "causal_conv1d_cuda") + ["cuda"] * builds.has_cuda
    for device in devices:
        for statement in STATEMENTS[builds.module]:
            if device == "cpu" or statement not in WITHOUT_TENSORS:
                yield {"call": statement, "device": device, **measure(statement, modules, device)}


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("wheels", type=Path, nargs="+")
    parser.add_argument("--forks", type=Path)
    options = parser.parse_args()
    all_builds = [prepare(wheel, options.folder) for wheel in options.wheels]
    if options.forks:
        fork = options.forks / "causal-conv1d"
        ours, pybind = next(fork.glob("*.whl")), next(fork.glob("pybind/*.whl"))
        all_builds.append(prepare(ours, options.folder, pybind))
    gpu = torch.cuda.get_device_name() if torch.cuda.is_available() else None
    print(json.dumps({"gpu": gpu, "torch": torch.__version__}))
    for builds in all_builds:
        for row in rows(builds):
            print(json.dumps(row), flush=True)


if __name__ == "__main__":
    main()
