"""Whether a CUDA wheel fits this torch, driver and GPU. It ships in the wheel."""

from __future__ import annotations

import ctypes
import re
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

if TYPE_CHECKING:
    from build_tools._selftest.record import Record

DEVICE_TYPE, DEVICE_KIND = "cuda", "GPU"
# A Jetson runs only its own machine code, and no other GPU runs that.
TEGRA = (53, 62, 72, 87, 101, 110)
_OLDEST_DRIVER = {11: 450, 12: 525, 13: 580}
_READS_ZSTD = (12, 4)
# torch has loaded its own copy of these, so their major version must be the wheel's too.
_SHARED_WITH_TORCH = re.compile(r"lib(cublas|cublasLt|cudart|nvrtc|nvJitLink)\.so")


def before_loading(record: Record, folder: Path) -> str | None:
    """The library links to libtorch_cuda.so, so it loads only beside a torch that fits."""
    return machine_problem(record)


def machine_problem(record: Record) -> str | None:
    version, cuda, major = torch.__version__, torch.version.cuda, _toolkit(record)[0]
    if cuda is None:
        return f"needs a CUDA build of torch, but torch {version} was built without CUDA."
    shared = [name for name in record["needed_libraries"] if _SHARED_WITH_TORCH.match(name)]
    shared += ["libtorch"] if record.get("abi") == "libtorch" else []
    if shared and not cuda.startswith(f"{major}."):
        return (
            f"uses {shared[0]} from CUDA {record['cuda']}, "
            f"but torch {version} comes with CUDA {cuda}."
        )
    if (driver := driver_cuda_version()) and driver[0] < major:
        release = f" ({_OLDEST_DRIVER[major]} or newer)" if major in _OLDEST_DRIVER else ""
        return (
            f"needs an NVIDIA driver for CUDA {major}{release}, "
            f"but this machine's driver stops at CUDA {driver[0]}.{driver[1]}."
        )
    if driver and driver < _READS_ZSTD and "zstd" in record.get("compression", ()):
        return (
            "has device code compressed with zstd, which needs an NVIDIA driver for CUDA 12.4 "
            f"(550 or newer), but this machine's driver stops at CUDA {driver[0]}.{driver[1]}."
        )
    return None


def match_device(record: Record, device: Any) -> tuple[str, str, list[str], str | None]:
    capability, number = f"{device.major}.{device.minor}", device.major * 10 + device.minor
    gpu = f"{device.name} (compute capability {capability})"
    archs = [
        arch
        for arch, (low, high) in record["runs_on"].items()
        if low <= number <= high
        and (number == low or number not in TEGRA or re.fullmatch(r"compute_\d+", arch))
    ]
    return capability, gpu, archs, _ptx_problem(record, gpu, archs)


def driver_cuda_version() -> tuple[int, int] | None:
    """The newest CUDA that the driver supports. This creates no context, so fork() stays safe."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    version = ctypes.c_int()
    if driver.cuDriverGetVersion(ctypes.byref(version)) != 0:
        return None
    return version.value // 1000, version.value % 1000 // 10


def _ptx_problem(record: Record, gpu: str, usable: list[str]) -> str | None:
    """Only warns if some units have machine code for this GPU, since their operators work."""
    if (driver := driver_cuda_version()) is None or driver >= _toolkit(record):
        return None
    limit = f"and the driver compiles PTX up to CUDA {driver[0]}.{driver[1]}."
    if _is_only_ptx(usable):
        return f"holds only CUDA {record['cuda']} PTX for this GPU, {gpu}, {limit}"
    units = {u["source"]: [a for a in u["archs"] if a in usable] for u in record["units"]}
    if sources := [source for source, archs in units.items() if _is_only_ptx(archs)]:
        more = f" and {len(sources) - 1} more" if len(sources) > 1 else ""
        warnings.warn(
            f"{record['wheel']} {record['version']} cannot run the kernels of {sources[0]}{more} "
            f"on {gpu}: they are CUDA {record['cuda']} PTX, {limit}",
            RuntimeWarning,
            stacklevel=2,
        )
    return None


def _is_only_ptx(archs: list[str]) -> bool:
    return bool(archs) and all(arch.startswith("compute_") for arch in archs)


def _toolkit(record: Record) -> tuple[int, ...]:
    return tuple(map(int, str(record["cuda"]).split(".")))
