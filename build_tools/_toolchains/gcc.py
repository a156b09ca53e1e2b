"""The host compiler, which every backend needs."""

import os
import shutil
from pathlib import Path

from build_tools._toolchains.model import Compilers, versions
from build_tools._toolchains.platforms import Platforms, conda_subdir
from build_tools._util import ToolchainError
from build_tools._util.process import run


def default_major(platforms: Platforms) -> int:
    return int(versions()["cross_gcc" if platforms.is_cross else "default_gcc"])


def conda_specs(major: int, target: str) -> list[str]:
    subdir = conda_subdir(target)
    return [f"gxx_impl_{subdir} {major}.*", f"sysroot_{subdir} {versions()['sysroot']}.*"]


def in_prefix(prefix: Path, platforms: Platforms) -> Compilers:
    tools = f"{prefix}/bin/{platforms.target}-conda-linux-gnu-"
    cxx = Path(tools + "g++")
    return Compilers(
        cxx,
        Path(tools + "gcc"),
        Path(tools + "c++filt"),
        _gcc_version(cxx),
        include=(prefix / "include",),
        library_folders=() if platforms.is_cross else (prefix / "lib",),
        platforms=platforms,
    )


def on_machine() -> Compilers:
    cxx = _find("CXX", "g++")
    archive = run([cxx, "-print-file-name=libstdc++.a"], failure=ToolchainError).strip()
    if not Path(archive).exists():
        raise ToolchainError(
            f"{cxx} has no static libstdc++. Install it (libstdc++-static on Red Hat systems), "
            "or use the provisioned toolchain."
        )
    return Compilers(cxx, _find("CC", "gcc"), _find("CXXFILT", "c++filt"), _gcc_version(cxx))


def _find(variable: str, default: str) -> Path:
    name = os.environ.get(variable) or default
    if found := shutil.which(name):
        return Path(found).absolute()
    raise ToolchainError(
        f"this machine has no program {name!r}. Install it, name another in {variable}, "
        "or use the provisioned toolchain."
    )


def _gcc_version(cxx: Path) -> str:
    macros = run([cxx, "-dM", "-E", "-x", "c++", os.devnull], failure=ToolchainError)
    if "__clang__" in macros or "__GNUC__" not in macros:
        raise ToolchainError(f"{cxx} is not g++. Set CXX to one, or use the provisioned toolchain.")
    return run([cxx, "-dumpfullversion"], failure=ToolchainError).strip()
