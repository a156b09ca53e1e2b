"""The host CPUs that wheels are built for, by the names that wheel tags give them."""

import platform
from dataclasses import dataclass, field

from build_tools._util import ToolchainError

X86_64, AARCH64 = "x86_64", "aarch64"
CONDA_SUBDIRS = {X86_64: "linux-64", AARCH64: "linux-aarch64"}


def this_platform() -> str:
    """It never fails, since `plan` also works on machines that cannot build."""
    machine = platform.machine().lower()
    return {"amd64": X86_64, "arm64": AARCH64}.get(machine, machine)


def conda_subdir(name: str) -> str:
    if platform.system() != "Linux" or name not in CONDA_SUBDIRS:
        raise ToolchainError(
            f"building needs Linux on x86-64 or aarch64, not {platform.system()} {name}"
        )
    return CONDA_SUBDIRS[name]


@dataclass(frozen=True)
class Platforms:
    """Both default to this machine's."""

    target: str = field(default_factory=this_platform)  # where the wheel runs
    build: str = field(default_factory=this_platform)  # where the compilers run

    @property
    def is_cross(self) -> bool:
        return self.target != self.build
