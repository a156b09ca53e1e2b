"""What `develop` did."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class DevelopResult:
    name: str
    modules: tuple[str, ...]
    archs: tuple[str, ...]
    checkouts: Mapping[str, str]  # the folder of each source that has one; "" is the main fork
    site: Path  # the folder that the packages are imported from
    compile_commands: Path
    compiled: tuple[str, ...] = ()  # the steps that had to run
    python: str | None = None

    def as_json(self) -> dict[str, Any]:
        paths = {"site": str(self.site), "compile_commands": str(self.compile_commands)}
        return {"ok": True, **vars(self), **paths}

    @classmethod
    def from_json(cls, found: Mapping[str, Any]) -> "DevelopResult":
        modules, archs = tuple(found["modules"]), tuple(found["archs"])
        paths = Path(found["site"]), Path(found["compile_commands"])
        return cls(found["name"], modules, archs, found["checkouts"], *paths)
