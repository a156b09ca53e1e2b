"""The toolchain as a value, and what a backend must do to supply one."""

import functools
import json
import platform
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol

from build_tools._recipe.model import ToolchainSettings
from build_tools._util.errors import ToolchainError

Origin = Literal["provisioned", "system"]


@dataclass(frozen=True)
class Compilers:
    cxx: Path
    cc: Path
    cxxfilt: Path
    gcc_version: str
    nvcc: Path | None = None
    cuda_version: str | None = None
    include: tuple[Path, ...] = ()
    library_folders: tuple[Path, ...] = ()
    hip_clang: Path | None = None
    hip_flags: tuple[str, ...] = ()


@dataclass(frozen=True)
class Toolchain:
    origin: Origin
    compilers: Compilers
    torch_include: Path
    packages: Mapping[str, str] = field(default_factory=dict)
    torch_libraries: Path | None = None  # only for the libtorch ABI
    torch_build: str | None = None  # the full version of the machine's torch, if that is linked


class Backend(Protocol):
    def specs(self, settings: ToolchainSettings, cuda: str | None) -> list[str]:
        """The conda packages that make up its compilers."""

    def in_prefix(self, prefix: Path) -> Compilers:
        """The compilers that those packages installed."""

    def on_machine(self) -> Compilers:
        """The machine's own compilers."""


@functools.cache
def versions() -> dict[str, Any]:
    loaded: dict[str, Any] = json.loads(Path(__file__).with_name("versions.json").read_bytes())
    return loaded


def conda_platform() -> str:
    subdirs = {("Linux", "x86_64"): "linux-64", ("Linux", "aarch64"): "linux-aarch64"}
    machine = (platform.system(), platform.machine())
    if machine not in subdirs:
        raise ToolchainError(f"building needs Linux on x86-64 or aarch64, not {' '.join(machine)}")
    return subdirs[machine]
