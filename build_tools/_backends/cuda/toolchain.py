"""nvcc with its headers and static runtime, and a host compiler that it accepts."""

import os
import re
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from build_tools._backends.cuda.targets import TABLE
from build_tools._backends.protocol import Toolchains
from build_tools._cxx.source import Source
from build_tools._recipe.model import ToolchainSettings
from build_tools._toolchains import gcc
from build_tools._toolchains.model import Compilers
from build_tools._toolchains.platforms import AARCH64
from build_tools._util import InputError, ToolchainError
from build_tools._util.process import attempt, run

_PACKAGES = ("cudart-dev", "cudart-static", "cuobjdump", "driver-dev", "nvcc-impl")
_NEWEST_GCC: dict[str, int] = TABLE["newest_gcc"]


class CudaToolchains(Toolchains):
    cross_compiles = True
    toolkit_packages = "cuda-.*|libcu(blas|fft|file|rand|solver|sparse)(-.*)?|lib(npp|nv).*"

    def gcc_major(self, settings: ToolchainSettings, toolkit: str | None, default: int) -> int:
        if toolkit not in _NEWEST_GCC:
            raise ToolchainError(
                f"CUDA {toolkit} cannot be provisioned. Choose from {', '.join(_NEWEST_GCC)}, "
                "or use --toolchain system."
            )
        limit = _NEWEST_GCC[toolkit]
        major = int(settings.gcc or min(default, limit))
        if major > limit:
            raise InputError(
                f"toolchain.gcc is {major}, but CUDA {toolkit} allows gcc {limit} at the newest"
            )
        return major

    def conda_specs(self, settings: ToolchainSettings, toolkit: str | None) -> list[str]:
        return [f"cuda-version {toolkit}.*", *(f"cuda-{name}" for name in _PACKAGES)]

    def static_runtime(self, toolkit: str | None) -> tuple[str, str]:
        suffix = "-cu12" if (toolkit or "").startswith("12.") else ""
        return f"nvidia-cuda-runtime{suffix}", "cuda-cudart-static"

    def in_prefix(self, host: Compilers, prefix: Path) -> Compilers:
        return _with_nvcc(host, prefix / "bin/nvcc")

    def on_machine(self, host: Compilers) -> Compilers:
        return _with_nvcc(host, _find_nvcc())

    def machine_toolkit(self) -> str:
        return _release(_find_nvcc())

    def doctor_checks(self) -> Mapping[str, Callable[[], str]]:
        return {"system nvcc": self._describe_nvcc, "gpu": _describe_gpus}

    def _describe_nvcc(self) -> str:
        compilers = self.on_machine(gcc.on_machine())
        return f"CUDA {compilers.cuda_version} at {compilers.device}"


def _describe_gpus() -> str:
    if not shutil.which("nvidia-smi"):
        raise ToolchainError("no NVIDIA driver. Building does not need one.")
    query = ["nvidia-smi", "--query-gpu=name,compute_cap,driver_version", "--format=csv,noheader"]
    rows = (row.rsplit(", ", 2) for row in run(query, failure=ToolchainError).splitlines())
    described = ("{} (capability {}, driver {})".format(*row) for row in rows if len(row) == 3)
    return "; ".join(dict.fromkeys(described))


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
        raise ToolchainError(f"`{nvcc} --version` does not print a CUDA version")
    return match[1]


def _with_nvcc(host: Compilers, nvcc: Path) -> Compilers:
    release = _release(nvcc)
    flags = _platform_flags(host)
    top = _toolkit_folder(nvcc, host.cxx, flags)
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
        device=nvcc,
        device_flags=flags,
        cuda_version=release,
        include=(*(p for p in include if p.is_dir() and p != Path("/usr/include")), *host.include),
        library_folders=(*filter(Path.is_dir, libraries), *host.library_folders),
    )


def _platform_flags(host: Compilers) -> tuple[str, ...]:
    flags: tuple[str, ...] = ()
    if host.platforms.target == AARCH64:  # nvcc ignores gcc's -fsigned-char
        flags += ("-Xcudafe=--signed_chars", "-Xcicc=--signed_chars")
    if host.platforms.is_cross:  # CUDA's headers are the same for every platform
        flags += (f"--target-directory={host.platforms.build}-linux",)
    return flags


def _toolkit_folder(nvcc: Path, cxx: Path, flags: Sequence[str]) -> Path:
    """Where nvcc itself looks, which differs between NVIDIA's, conda's and pip's layouts."""
    steps = attempt([nvcc, "--dryrun", "-ccbin", cxx, *flags, "-E", "-x", "cu", os.devnull])
    text = steps.stderr.decode(errors="replace")
    match = re.search(r'^#\$ INCLUDES="-I(.+?)/include"', text, re.MULTILINE)
    return Path(match[1]).resolve() if match else nvcc.resolve().parent.parent


def _newest_gcc(top: Path, release: str) -> int | None:
    header = top / "include/crt/host_config.h"
    directives = Source(header.read_bytes()).directives if header.is_file() else []
    limits = (re.match(r"__GNUC__ > (\d+)", directive.argument) for directive in directives)
    return next((int(limit[1]) for limit in limits if limit), _NEWEST_GCC.get(release))
