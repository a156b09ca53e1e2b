"""One plain sentence for each way in which a wheel and a machine can fail to fit."""

import ctypes
import re
from collections.abc import Mapping
from typing import Any

Record = Mapping[str, Any]

_OLDEST_ROCM = 6
_OLDEST_DRIVER = {11: 450, 12: 525, 13: 580}
# torch has loaded its own copy of these, so their major version must be the wheel's too.
_SHARED_WITH_TORCH = re.compile(r"lib(cublas|cublasLt|cudart|nvrtc|nvJitLink)\.so")


def _version(text: str) -> tuple[int, ...]:
    return tuple(int(part) for part in re.findall(r"\d+", text)[:2])


def _wheel(record: Record) -> str:
    return f"{record['wheel']} {record['version']}"


def torch_problem(record: Record, torch_version: str, torch_cuda: str | None) -> str | None:
    is_tied = record.get("abi") == "libtorch"
    release = [*record["torch"].split("."), "0"][:3]
    if is_tied and re.findall(r"\d+", torch_version)[:3] != release:
        return (
            f"{_wheel(record)} was built against torch {'.'.join(release)} and runs on no other, "
            f"but this is torch {torch_version}."
        )
    if _version(torch_version) < _version(record["torch"]):
        return (
            f"{_wheel(record)} needs torch {record['torch']} or newer, "
            f"but this is torch {torch_version}."
        )
    if record["backend"] != "cuda":
        return None
    if torch_cuda is None:
        return (
            f"{_wheel(record)} needs a CUDA build of torch, "
            f"but torch {torch_version} was built without CUDA."
        )
    shared = [name for name in record["needed_libraries"] if _SHARED_WITH_TORCH.match(name)]
    shared += ["libtorch"] * is_tied
    if shared and _version(torch_cuda)[0] != _version(record["cuda"])[0]:
        return (
            f"{_wheel(record)} uses {shared[0]} from CUDA {record['cuda']}, "
            f"but torch {torch_version} comes with CUDA {torch_cuda}."
        )
    return None


def driver_cuda_version() -> tuple[int, int] | None:
    """The newest CUDA that the driver supports. Asking creates no context, so forks stay safe."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    version = ctypes.c_int()
    if driver.cuDriverGetVersion(ctypes.byref(version)) != 0:
        return None
    return version.value // 1000, version.value % 1000 // 10


def driver_problem(record: Record, driver: tuple[int, int] | None) -> str | None:
    major = _version(record["cuda"])[0]
    if driver is None or driver[0] >= major:
        return None
    release = f" ({_OLDEST_DRIVER[major]} or newer)" if major in _OLDEST_DRIVER else ""
    return (
        f"{_wheel(record)} needs an NVIDIA driver for CUDA {major}{release}, "
        f"but this machine's driver stops at CUDA {driver[0]}.{driver[1]}."
    )


def device_problem(
    record: Record, name: str, capability: tuple[int, int], driver: tuple[int, int] | None
) -> str | None:
    number = capability[0] * 10 + capability[1]
    gpu = f"{name} (compute capability {capability[0]}.{capability[1]})"
    usable = [arch for arch, (low, high) in record["runs_on"].items() if low <= number <= high]
    if not usable:
        return no_code(record, gpu)
    only_ptx = all(arch.startswith("compute_") for arch in usable)
    if only_ptx and driver and driver < _version(record["cuda"]):
        return (
            f"{_wheel(record)} holds only CUDA {record['cuda']} PTX for this GPU, {gpu}, "
            f"and the driver compiles PTX up to CUDA {driver[0]}.{driver[1]}."
        )
    return None


def no_code(record: Record, device: str) -> str:
    kind = "NPU" if record["backend"] == "ascend" else "GPU"
    return (
        f"{_wheel(record)} holds no code for this {kind}, {device}: "
        f"it was built for {', '.join(record['archs'])}."
    )


def rocm_problem(record: Record, torch_version: str, torch_hip: str | None) -> str | None:
    if torch_hip and _version(torch_hip)[0] >= _OLDEST_ROCM:
        return None
    has = f"comes with ROCm {torch_hip}" if torch_hip else "was built without ROCm"
    return (
        f"{_wheel(record)} needs a torch for ROCm {_OLDEST_ROCM} or newer, "
        f"but torch {torch_version} {has}."
    )


def amd_device_problem(record: Record, name: str, target: str) -> str | None:
    """Code runs where the processor and every feature that it names are the device's."""
    has = set(target.split(":"))
    fits = any(set(arch.split(":")) <= has for arch in record["archs"])
    return None if fits else no_code(record, f"{name} ({target})")


def ascend_generation(record: Record, name: str) -> str | None:
    soc = name.lower().removeprefix("ascend")
    return next((g for g, text in record["soc_patterns"].items() if re.fullmatch(text, soc)), None)
