"""nvcc with its headers and static runtime, beside a host compiler that it accepts."""

import os
import re
import shutil
from dataclasses import replace
from pathlib import Path

from build_tools._recipe.model import ToolchainSettings
from build_tools._toolchains import gcc as cpu
from build_tools._toolchains.model import Compilers, versions
from build_tools._util.errors import InputError, ToolchainError
from build_tools._util.process import attempt, run

_PACKAGES = (
    "cuda-cudart-dev",
    "cuda-cudart-static",
    "cuda-cuobjdump",
    "cuda-driver-dev",
    "cuda-nvcc-impl",
)


def specs(settings: ToolchainSettings, cuda: str | None) -> list[str]:
    limits = versions()["newest_gcc"]
    if cuda not in limits:
        raise ToolchainError(
            f"CUDA {cuda} cannot be provisioned. Choose from {', '.join(limits)}, "
            "or use --toolchain system."
        )
    gcc = int(settings.gcc or min(versions()["default_gcc"], limits[cuda]))
    if gcc > limits[cuda]:
        raise InputError(
            f"toolchain.gcc is {gcc}, but CUDA {cuda} allows gcc {limits[cuda]} at the newest"
        )
    return [*cpu.gcc_specs(gcc), f"cuda-version {cuda}.*", *_PACKAGES]


def in_prefix(prefix: Path) -> Compilers:
    return _with_nvcc(cpu.in_prefix(prefix), prefix / "bin/nvcc")


def on_machine() -> Compilers:
    return _with_nvcc(cpu.on_machine(), _find_nvcc())


def machine_version() -> str:
    return _release(_find_nvcc())


def _find_nvcc() -> Path:
    for variable, below in (("CUDACXX", ""), ("CUDA_HOME", "bin/nvcc"), ("CUDA_PATH", "bin/nvcc")):
        if value := os.environ.get(variable):
            if found := shutil.which(Path(value, below)):
                return Path(found).absolute()
            raise ToolchainError(f"{variable} is {value}, but there is no {Path(value, below)}")
    if found := shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc"):
        return Path(found).resolve()  # nvcc finds its toolkit beside its own path
    raise ToolchainError(
        "this machine has no nvcc. Set CUDA_HOME, or use the provisioned toolchain."
    )


def _release(nvcc: Path) -> str:
    match = re.search(r"release (\d+\.\d+)", run([nvcc, "--version"], failure=ToolchainError))
    if not match:
        raise ToolchainError(f"`{nvcc} --version` names no release")
    return match[1]


def _with_nvcc(host: Compilers, nvcc: Path) -> Compilers:
    release = _release(nvcc)
    top = _toolkit_folder(nvcc, host.cxx)
    limit = _newest_gcc(top, release)
    if limit and int(host.gcc_version.split(".")[0]) > limit:
        raise ToolchainError(
            f"{host.cxx} is gcc {host.gcc_version}, but CUDA {release} allows gcc {limit} at the "
            "newest. Set CXX and CC to an older gcc, or use the provisioned toolchain."
        )
    # CUDA 13 moved cuda/std to include/cccl, which only nvcc adds by itself.
    include = [top / "include", top / "include/cccl"]
    libraries = [top / name for name in ("lib", "lib64", "lib/stubs", "lib64/stubs")]
    return replace(
        host,
        nvcc=nvcc,
        cuda_version=release,
        include=(*(p for p in include if p.is_dir() and p != Path("/usr/include")), *host.include),
        library_folders=(*filter(Path.is_dir, libraries), *host.library_folders),
    )


def _toolkit_folder(nvcc: Path, cxx: Path) -> Path:
    """Where nvcc itself looks, which differs between NVIDIA's, conda's and pip's layouts."""
    steps = attempt([nvcc, "--dryrun", "-ccbin", cxx, "-E", "-x", "cu", os.devnull])
    text = steps.stderr.decode(errors="replace")
    match = re.search(r'^#\$ INCLUDES="-I(.+?)/include"', text, re.MULTILINE)
    return Path(match[1]).resolve() if match else nvcc.resolve().parent.parent


def _newest_gcc(top: Path, release: str) -> int | None:
    header = top / "include/crt/host_config.h"
    stated = header.is_file() and re.search(r"#if __GNUC__ > (\d+)", header.read_text("latin-1"))
    return int(stated[1]) if stated else versions()["newest_gcc"].get(release)
