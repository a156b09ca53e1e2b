"""The values that describe archs, for every backend."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Target:
    """One kind of device code. `name` is its canonical spelling."""

    name: str

    def __str__(self) -> str:
        return self.name


def processor(arch: Target | str) -> str:
    """An arch's name without features such as `:xnack-`."""
    return str(arch).partition(":")[0]


@dataclass(frozen=True)
class DroppedArch:
    arch: Target
    reason: str

    def as_json(self) -> dict[str, Any]:
        return {"kind": "arch", "arch": self.arch.name, "reason": self.reason}


@dataclass(frozen=True)
class TargetSelection:
    """The targets of a build, after the toolkit's limits and the policy are applied."""

    targets: tuple[Target, ...]
    toolkit: str | None = None  # set if the user chooses the backend's version
    families: tuple[Target, ...] = ()
    dropped: tuple[DroppedArch, ...] = ()
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Device:
    """A kind of device that the wheel has code for."""

    device: str
    products: str
    archs: tuple[Target, ...]  # the code that it would run
    units: int  # how many device units have code for it

    def as_json(self) -> dict[str, Any]:
        return {**vars(self), "archs": [target.name for target in self.archs]}
