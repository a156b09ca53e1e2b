"""The host's time for one eager call: through our wheel, through torch.ops, and through pybind.

    python benchmarks/eager_call.py EXAMPLE_WHEEL [FORKS_OUT]

With a GPU, give `example_cuda`'s wheel; it needs nvcc. Without one, give `example`'s. FORKS_OUT is
the folder that forks/run_tests.py has run on, which adds causal-conv1d's update. The kernels are
tiny, so the GPU keeps up and the host's cost is what shows.
"""

import importlib
import importlib.util
import json
import statistics
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from torch.utils import cpp_extension

EXAMPLE = Path(__file__).resolve().parent.parent / "examples/demo_fork/csrc"
ROUNDS, CALLS = 41, 500
HAS_GPU = torch.cuda.is_available()

Case = tuple[str, Any, Any, tuple[object, ...]]  # a function's name, ours, pybind's, arguments


def from_wheel(wheel: Path, module: str, scratch: Path) -> Any:
    site = scratch / wheel.stem
    zipfile.ZipFile(wheel).extractall(site)
    for library in site.glob(f"{module}.*.so"):
        spec: Any = importlib.util.spec_from_file_location(module, library)
        loaded = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(loaded)
        sys.modules.pop(module, None)  # ours has the same name
        return loaded
    sys.path.insert(0, str(site))
    return importlib.import_module(module)


def cases(wheel: Path, forks: Path | None, scratch: Path) -> Iterator[Case]:
    ours = from_wheel(wheel, "demo_kernels._C", scratch)
    pybind = cpp_extension.load(
        "demo_pybind",
        [str(path) for path in sorted(EXAMPLE.glob("*.c*" if HAS_GPU else "*.cpp"))],
        extra_cflags=["-O3", "-DNDEBUG", *(["-DDEMO_WITH_CUDA"] if HAS_GPU else [])],
        extra_cuda_cflags=["-O3"],
        build_directory=str(scratch),
    )
    x, y = torch.ones(2, 1, 64, device="cuda" if HAS_GPU else "cpu")
    yield "add_scaled_", ours, pybind, (y, x, 0.5)
    yield "rms_norm", ours, pybind, (x, x[0], 1e-6)
    if forks:
        folder, name = forks / "causal-conv1d", "causal_conv1d_cuda"
        pybind = from_wheel(next(folder.glob("pybind/*.whl")), name, scratch)
        ours = from_wheel(next(folder.glob("*.whl")), name, scratch)
        step, state, weight, bias, out = (
            torch.ones(shape, device="cuda")
            for shape in ((1, 64, 1), (1, 64, 4), (64, 4), (64,), (1, 64, 1))
        )
        yield (
            "causal_conv1d_update",
            ours,
            pybind,
            (step, state, weight, bias, out, True, None, None),
        )


def microseconds(function: Callable[..., object], arguments: tuple[object, ...]) -> float:
    if HAS_GPU:
        torch.cuda.synchronize()
    started = time.perf_counter()
    for _ in range(CALLS):
        function(*arguments)
    return (time.perf_counter() - started) / CALLS * 1e6


def measure(name: str, ours: Any, pybind: Any, arguments: tuple[object, ...]) -> dict[str, float]:
    space = getattr(torch.ops, ours.__kernel_wheels__["namespace"])
    ways = {"ours": ours, "torch_ops": space, "pybind": pybind}
    rounds = [
        {way: microseconds(getattr(module, name), arguments) for way, module in ways.items()}
        for _ in range(ROUNDS)
    ]
    medians = {way: statistics.median(times[way] for times in rounds) for way in ways}
    ratios = {f"{way}_ratio": medians[way] / medians["pybind"] for way in ("ours", "torch_ops")}
    return {key: round(value, 2) for key, value in (medians | ratios).items()}


if __name__ == "__main__":
    given = [*map(Path, sys.argv[1:]), None]
    device = torch.cuda.get_device_name() if HAS_GPU else "cpu"
    print(json.dumps({"device": device, "torch": torch.__version__}))
    with tempfile.TemporaryDirectory() as temporary:
        for case in cases(Path(sys.argv[1]), given[1], Path(temporary)):
            print(json.dumps({case[0]: measure(*case)}), flush=True)
