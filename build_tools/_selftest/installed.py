"""A wheel whose files are on disk."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

RECORD_FILE = "kernel-wheels.json"
SELFTEST = "selftest"
CASES = f"{SELFTEST}/cases"


@dataclass(frozen=True)
class Installed:
    folder: Path  # of the extension module
    record: Mapping[str, Any]

    @classmethod
    def at(cls, folder: Path) -> "Installed":
        return cls(folder, json.loads((folder / RECORD_FILE).read_bytes()))

    @property
    def site(self) -> Path:
        """The folder from which its packages are imported."""
        depth: int = self.record["module"].count(".")
        return self.folder.parents[depth]

    @property
    def cases(self) -> Path:
        return self.folder / CASES

    @property
    def operators(self) -> list[str]:
        return list(dict.fromkeys(operator["name"] for operator in self.record["operators"]))

    @property
    def archs(self) -> list[str]:
        return list(self.record["archs"] or [self.record["backend"]])

    def capabilities_of(self, arch: str) -> list[str]:
        if self.record["backend"] in ("rocm", "ascend"):
            return [arch.partition(":")[0]]
        low, high = self.record["runs_on"].get(arch, (0, -1))
        return [f"{number // 10}.{number % 10}" for number in range(low, high + 1)]

    def arch_for(self, device: Mapping[str, Any]) -> str | None:
        """The code that a device runs: machine code before PTX, then the closest fit."""
        if device["capability"] is None:
            return self.archs[0]
        in_range = [a for a in self.archs if device["capability"] in self.capabilities_of(a)]
        usable: list[str] = device.get("archs", in_range)  # an older wheel's loader does not say
        spans = self.record["runs_on"]
        if not spans:
            return min(usable, key=lambda arch: "generic" in arch, default=None)
        return min(
            usable,
            key=lambda a: (a.startswith("compute_"), -spans[a][0], spans[a][1], a[-1] != "a"),
            default=None,
        )
