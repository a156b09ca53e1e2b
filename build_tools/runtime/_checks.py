"""One plain sentence for each way in which a wheel and a machine can fail to fit."""

import ctypes
import re

from ._record import Record

_OLDEST_ROCM = 6
_OLDEST_DRIVER = {11: 450, 12: 525, 13: 580}
# torch has loaded its own copy of these, so their major version must be the wheel's too.
_SHARED_WITH_TORCH = re.compile(r"lib(cublas|cublasLt|cudart|nvrtc|nvJitLink)\.so")
# Jetson parts run only their own machine code, and no other GPU runs it.
TEGRA = (53, 62, 72, 87, 101, 110)
AMD_GENERIC = {
    "gfx9-generic": "gfx90[02469c]",
    "gfx9-4-generic": "gfx942|gfx950",
    "gfx10-1-generic": "gfx101[0-3]",
    "gfx10-3-generic": "gfx103[0-6]",
    "gfx11-generic": "gfx11[05][0-3]",
    "gfx12-generic": "gfx120[01]",
}


def _version(text: str | None) -> tuple[int, ...]:
    return tuple(int(part) for part in re.findall(r"\d+", text or "")[:2])


def _wheel(record: Record) -> str:
    return f"{record['wheel']} {record['version']}"


def _torch_build(version: str) -> str:
    """A release has one C++ ABI whatever its local label. Each nightly or snapshot has its own."""
    release = re.fullmatch(r"(\d+\.\d+\.\d+)(\.post\d+)?(\+.*)?", version)
    return release[1] if release else version


def torch_problem(record: Record, torch_version: str, torch_cuda: str | None) -> str | None:
    is_tied = record.get("abi") == "libtorch"
    release = ".".join([*record["torch"].split("."), "0"][:3])
    built = _torch_build(record.get("torch_build") or release)
    if is_tied and _torch_build(torch_version) != built:
        return (
            f"{_wheel(record)} was built against torch {built} and runs on no other, "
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


def usable_archs(record: Record, capability: tuple[int, int]) -> list[str]:
    number = capability[0] * 10 + capability[1]
    return [
        arch
        for arch, (low, high) in record["runs_on"].items()
        if low <= number <= high
        and (number == low or number not in TEGRA or re.fullmatch(r"compute_\d+", arch))
    ]


def device_problem(
    record: Record, name: str, capability: tuple[int, int], driver: tuple[int, int] | None
) -> str | None:
    gpu = _gpu(name, capability)
    usable = usable_archs(record, capability)
    if not usable:
        return no_code(record, gpu)
    if _is_only_ptx(usable) and driver and driver < _version(record["cuda"]):
        return (
            f"{_wheel(record)} holds only CUDA {record['cuda']} PTX for this GPU, {gpu}, "
            f"and the driver compiles PTX up to CUDA {driver[0]}.{driver[1]}."
        )
    return None


def ptx_warning(
    record: Record, name: str, capability: tuple[int, int], driver: tuple[int, int] | None
) -> str | None:
    """For a wheel that has machine code for this GPU, but not in every unit."""
    if driver is None or driver >= _version(record["cuda"]):
        return None
    usable = usable_archs(record, capability)
    sources = [
        unit["source"]
        for unit in record["units"]
        if _is_only_ptx([arch for arch in unit["archs"] if arch in usable])
    ]
    if not sources:
        return None
    more = f" and {len(sources) - 1} more" if len(sources) > 1 else ""
    return (
        f"{_wheel(record)} cannot run the kernels of {sources[0]}{more} on "
        f"{_gpu(name, capability)}: they are CUDA {record['cuda']} PTX, and the driver compiles "
        f"PTX up to CUDA {driver[0]}.{driver[1]}."
    )


def _is_only_ptx(archs: list[str]) -> bool:
    return bool(archs) and all(arch.startswith("compute_") for arch in archs)


def _gpu(name: str, capability: tuple[int, int]) -> str:
    return f"{name} (compute capability {capability[0]}.{capability[1]})"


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


def usable_amd_archs(record: Record, target: str) -> list[str]:
    """Code runs where the processor and every feature that it names are the device's."""
    processor = target.partition(":")[0]
    families = (family for family, text in AMD_GENERIC.items() if re.fullmatch(text, processor))
    has = {*target.split(":"), *families}
    return [arch for arch in record["archs"] if set(arch.split(":")) <= has]


def amd_device_problem(record: Record, name: str, target: str) -> str | None:
    return None if usable_amd_archs(record, target) else no_code(record, f"{name} ({target})")


def ascend_generation(record: Record, name: str) -> str | None:
    soc = name.lower().removeprefix("ascend")
    return next((g for g, text in record["soc_patterns"].items() if re.fullmatch(text, soc)), None)
