"""A wheel whose files are on disk."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .record import RECORD_FILE, Record, parse_record

SELFTEST = "selftest"
CASES = f"{SELFTEST}/cases"


@dataclass(frozen=True)
class Installed:
    folder: Path  # of the extension module
    record: Record

    @classmethod
    def at(cls, folder: Path) -> "Installed":
        return cls(folder, parse_record((folder / RECORD_FILE).read_bytes()))

    @property
    def site(self) -> Path:
        """The folder from which its packages are imported."""
        return self.folder.parents[self.record["module"].count(".")]

    @property
    def cases(self) -> Path:
        return self.folder / CASES

    @property
    def operators(self) -> list[str]:
        return list(dict.fromkeys(operator["name"] for operator in self.record["operators"]))

    @property
    def archs(self) -> list[str]:
        return self.record["archs"] or [self.record["backend"]]

    def capabilities_of(self, arch: str) -> list[str]:
        if arch not in self.record["runs_on"]:  # only CUDA has numbered capabilities
            return [] if arch == self.record["backend"] else [arch.partition(":")[0]]
        low, high = self.record["runs_on"][arch]
        return [f"{number // 10}.{number % 10}" for number in range(low, high + 1)]

    def arch_for(self, device: Mapping[str, Any]) -> str | None:
        """The code that a device runs: machine code before PTX, then the closest fit."""
        if device["capability"] is None or not self.record["archs"]:
            return self.archs[0]
        in_range = [a for a in self.archs if device["capability"] in self.capabilities_of(a)]
        usable: list[str] = device.get("archs", in_range)  # older wheels' loaders do not list them
        ranges = self.record["runs_on"]
        if not ranges:
            return min(usable, key=lambda arch: "generic" in arch, default=None)
        return min(
            usable,
            key=lambda a: (a.startswith("compute_"), -ranges[a][0], ranges[a][1], a[-1] != "a"),
            default=None,
        )
