"""The toolchain as a value."""

import functools
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from build_tools._toolchains.platforms import AARCH64, Platforms, conda_subdir, this_platform

Origin = Literal["provisioned", "system"]


@dataclass(frozen=True)
class Compilers:
    cxx: Path
    cc: Path
    cxxfilt: Path
    gcc_version: str
    device: Path | None = None  # the compiler of device units
    device_flags: tuple[str, ...] = ()  # that tell it where the rest of the toolchain is
    cuda_version: str | None = None
    include: tuple[Path, ...] = ()
    library_folders: tuple[Path, ...] = ()
    platforms: Platforms = field(default_factory=Platforms)

    @property
    def platform_flags(self) -> tuple[str, ...]:
        """Arm's `char` is unsigned, which would silently change code that was written on x86."""
        return ("-fsigned-char",) if self.platforms.target == AARCH64 else ()

    def static_libraries(self, names: Iterable[str]) -> list[Path]:
        """Of those names, the ones for which the linker would find an archive first."""
        files = (
            (folder / f"lib{name}{end}" for folder in self.library_folders for end in (".so", ".a"))
            for name in names
        )
        found = (next(filter(Path.exists, places), None) for places in files)
        return [path for path in found if path and path.suffix == ".a"]


@dataclass(frozen=True)
class Toolchain:
    origin: Origin
    compilers: Compilers
    torch_include: Path
    packages: Mapping[str, str] = field(default_factory=dict)
    torch_libraries: Path | None = None  # only for the libtorch ABI
    torch_build: str | None = None  # the full version of the machine's torch, if that is linked
    header_wheel: Mapping[str, Any] | None = None  # the source of a vendor's headers

    @property
    def folders(self) -> list[Path]:
        """Where its headers are."""
        home = self.compilers.cxx.parent.parent
        folders = (home.resolve(), home, *self.compilers.include, self.torch_include)
        return [folder for folder in dict.fromkeys(folders) if folder.name]


@functools.cache
def versions() -> dict[str, Any]:
    loaded: dict[str, Any] = json.loads(Path(__file__).with_name("versions.json").read_bytes())
    return loaded


def conda_platform() -> str:
    return conda_subdir(this_platform())
