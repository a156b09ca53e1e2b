"""A clang that compiles HIP, against the host compiler's C++ library."""

import json
import os
import shutil
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from build_tools._backends.protocol import Toolchains
from build_tools._cxx.source import Source
from build_tools._recipe.model import ToolchainSettings
from build_tools._toolchains.model import Compilers, conda_platform
from build_tools._util import ToolchainError
from build_tools._util.process import run

_ROOT_VARIABLES = ("ROCM_PATH", "ROCM_HOME", "HIP_PATH")
_USUAL_ROOT = "/opt/rocm"
_CLANGS = ("lib/llvm/bin/clang++", "llvm/bin/clang++", "bin/amdclang++")
_API_HEADERS = ("hip/hip_runtime_api.h", "hip/hip_ext.h")
# clang calls these itself, and no header declares them.
_REGISTRATION = ("FatBinary", "Function", "Var", "ManagedVar", "Surface", "Texture")
_OLDEST_MAJOR = 6
VERSIONS = json.loads(Path(__file__).with_name("versions.json").read_bytes())
_LLVM = VERSIONS["llvm"]


class RocmToolchains(Toolchains):
    header_wheel = VERSIONS["header_wheel"]

    def conda_specs(self, settings: ToolchainSettings, toolkit: str | None) -> list[str]:
        if conda_platform() != "linux-64":
            raise ToolchainError("the rocm backend needs an x86-64 host")
        # clang-tools has the offload bundler.
        llvm = (f"clang-{_LLVM}", f"clang-tools {_LLVM}.*", f"lld {_LLVM}.*")
        device_libraries = f"rocm-device-libs {VERSIONS['device_libs']}.*"
        return [*super().conda_specs(settings, toolkit), *llvm, device_libraries]

    def in_prefix(self, host: Compilers, prefix: Path) -> Compilers:
        flags = (
            *("--start-no-unused-arguments", "--no-default-config", "--end-no-unused-arguments"),
            *("-nogpuinc", "-include__clang_hip_runtime_wrapper.h"),
            f"--rocm-device-lib-path={prefix}/lib/amdgcn/bitcode",
            "-includewavefront_size.h",
        )
        return _with_clang(host, prefix / f"bin/clang++-{_LLVM}", flags)

    def on_machine(self, host: Compilers) -> Compilers:
        root = _required_root()
        clang, version = _clang_in(root), hip_version([root / "include"])
        if clang is None or int(version.split(".")[0]) < _OLDEST_MAJOR:
            raise ToolchainError(
                f"{root} has HIP {version}, but the oldest supported is {_OLDEST_MAJOR}.0. "
                "Use --toolchain provisioned."
            )
        include, libraries = (
            (root / "include", *host.include),
            (*host.library_folders, root / "lib"),
        )
        host = replace(host, include=include, library_folders=libraries)
        return _with_clang(host, clang, (f"--rocm-path={root}",))

    def preferred_installation(self) -> str | None:
        root = _find_root()
        return f"the ROCm in {root}" if root else None

    def doctor_checks(self) -> Mapping[str, Callable[[], str]]:
        return {"system rocm": _describe_installation}


def _describe_installation() -> str:
    root = _required_root()
    return f"HIP {hip_version([root / 'include'])} in {root}"


def _required_root() -> Path:
    if root := _find_root():
        return root
    raise ToolchainError(
        "this machine has no ROCm with a compiler. Set ROCM_PATH, or use the provisioned toolchain."
    )


def _find_root() -> Path | None:
    """A variable that names something else is an error. A ROCm with no compiler is skipped."""
    for variable in _ROOT_VARIABLES:
        if value := os.environ.get(variable):
            if not _clang_in(Path(value)):
                raise ToolchainError(
                    f"{variable} is {value}, which lacks HIP's headers or ROCm's clang. "
                    "Correct or unset it, or give --toolchain provisioned."
                )
            return Path(value).resolve()
    hipcc = shutil.which("hipcc")
    roots = [*([Path(hipcc).resolve().parent.parent] if hipcc else []), Path(_USUAL_ROOT)]
    return next((root.resolve() for root in roots if _clang_in(root)), None)


def hip_version(include: Iterable[Path]) -> str:
    return _headers(include, ["hip/hip_version.h"]).version("HIP_VERSION") or "0"


def runtime_symbols(include: Iterable[Path]) -> list[str]:
    """At least every C function of the HIP runtime."""
    registration = {"__hipUnregisterFatBinary", *(f"__hipRegister{kind}" for kind in _REGISTRATION)}
    api = _headers(include, _API_HEADERS)
    names = (*api.calls("(__)?hip[A-Z]"), *api.names(r"hip\w+R0\d{3}\b"))  # R0600 is a version
    return sorted(registration.union(name.text for name in names))


def _headers(include: Iterable[Path], names: Iterable[str]) -> Source:
    paths = [folder / name for folder in include for name in names]
    return Source(b"\n".join(path.read_bytes() for path in paths if path.is_file()))


def _clang_in(root: Path) -> Path | None:
    has_headers = (root / "include/hip/hip_runtime.h").is_file()
    return next(
        (root / name for name in _CLANGS if has_headers and shutil.which(root / name)), None
    )


def _with_clang(host: Compilers, clang: Path, flags: tuple[str, ...]) -> Compilers:
    libgcc, sysroot, triple = (
        run([host.cxx, option], failure=ToolchainError).strip()
        for option in ("-print-libgcc-file-name", "-print-sysroot", "-dumpmachine")
    )
    like_gcc = [f"--target={triple}", f"--gcc-install-dir={Path(libgcc).parent.resolve()}"]
    like_gcc += [f"--sysroot={Path(sysroot).resolve()}"] if sysroot else []
    return replace(host, device=clang, device_flags=("-xhip", "-fPIC", *like_gcc, *flags))
