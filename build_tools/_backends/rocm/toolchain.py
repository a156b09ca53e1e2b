"""A clang that compiles HIP, against the host compiler's C++ library."""

import os
import re
import shutil
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from build_tools._recipe.model import ToolchainSettings
from build_tools._toolchains import gcc as cpu
from build_tools._toolchains.model import Compilers, conda_platform, versions
from build_tools._util.errors import ToolchainError
from build_tools._util.process import run

_ROOT_VARIABLES = ("ROCM_PATH", "ROCM_HOME", "HIP_PATH")
_USUAL_ROOT = "/opt/rocm"
_CLANGS = ("lib/llvm/bin/clang++", "llvm/bin/clang++", "bin/amdclang++")
_API_HEADERS = ("hip/hip_runtime_api.h", "hip/hip_ext.h")
_FUNCTION = re.compile(r"\b(?:hip\w+R0\d{3}\b|(?:__)?hip[A-Z]\w+(?=\s*\())")
# clang calls these itself, and no header declares them.
_REGISTRATION = ("FatBinary", "Function", "Var", "ManagedVar", "Surface", "Texture")
_OLDEST_MAJOR = 6


def specs(settings: ToolchainSettings, cuda: str | None) -> list[str]:
    if conda_platform() != "linux-64":
        raise ToolchainError("the rocm backend needs an x86-64 host")
    pins = versions()["rocm"]
    # clang-tools has the offload bundler.
    llvm = [
        f"clang-{pins['llvm']}",
        *(f"{name} {pins['llvm']}.*" for name in ("clang-tools", "lld")),
    ]
    return [*cpu.specs(settings, None), *llvm, f"rocm-device-libs {pins['device_libs']}.*"]


def in_prefix(prefix: Path) -> Compilers:
    flags = (
        "--no-default-config",
        "-nogpuinc",
        "-include__clang_hip_runtime_wrapper.h",
        f"--rocm-device-lib-path={prefix}/lib/amdgcn/bitcode",
        "-includewavefront_size.h",
    )
    return _with_clang(
        cpu.in_prefix(prefix), prefix / f"bin/clang++-{versions()['rocm']['llvm']}", flags
    )


def on_machine() -> Compilers:
    root = find_root()
    if root is None:
        raise ToolchainError(
            "this machine has no ROCm with a compiler. Set ROCM_PATH, or use the provisioned "
            "toolchain."
        )
    return beside(cpu.on_machine(), root)


def find_root() -> Path | None:
    """A variable that names something else is an error; a ROCm with no compiler is passed over."""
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


def beside(host: Compilers, root: Path) -> Compilers:
    """The ROCm in `root`, with that host compiler."""
    clang, version = _clang_in(root), hip_version([root / "include"])
    if clang is None or int(version.split(".")[0]) < _OLDEST_MAJOR:
        raise ToolchainError(
            f"{root} has HIP {version}, and the oldest that will do is {_OLDEST_MAJOR}.0. "
            "Give --toolchain provisioned."
        )
    host = replace(
        host,
        include=(root / "include", *host.include),
        library_folders=(*host.library_folders, root / "lib"),
    )
    return _with_clang(host, clang, (f"--rocm-path={root}",))


def hip_version(include: Iterable[Path]) -> str:
    text = _headers(include, ["hip/hip_version.h"])
    return ".".join(re.findall(r"#define HIP_VERSION_M(?:AJ|IN)OR (\d+)", text)[:2]) or "0"


def runtime_symbols(include: Iterable[Path]) -> list[str]:
    """At least every C function of the HIP runtime."""
    registration = {"__hipUnregisterFatBinary", *(f"__hipRegister{kind}" for kind in _REGISTRATION)}
    return sorted(registration.union(_FUNCTION.findall(_headers(include, _API_HEADERS))))


def _headers(include: Iterable[Path], names: Iterable[str]) -> str:
    paths = [folder / name for folder in include for name in names]
    return "".join(path.read_text("latin-1") for path in paths if path.is_file())


def _clang_in(root: Path) -> Path | None:
    has_headers = (root / "include/hip/hip_runtime.h").is_file()
    return next(
        (root / name for name in _CLANGS if has_headers and shutil.which(root / name)), None
    )


def _with_clang(host: Compilers, clang: Path, flags: tuple[str, ...]) -> Compilers:
    def asked(option: str) -> str:
        return run([host.cxx, option], failure=ToolchainError).strip()

    library, sysroot = (
        Path(asked("-print-libgcc-file-name")).parent.resolve(),
        asked("-print-sysroot"),
    )
    like_gcc = [f"--target={asked('-dumpmachine')}", f"--gcc-install-dir={library}"]
    like_gcc += [f"--sysroot={Path(sysroot).resolve()}"] * bool(sysroot)
    return replace(host, hip_clang=clang, hip_flags=("-xhip", "-fPIC", *like_gcc, *flags))
