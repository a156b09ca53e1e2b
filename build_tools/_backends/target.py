"""What every backend's targets have in common."""

import functools
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Target:
    """One kind of device code. `name` is its canonical spelling."""

    name: str

    def __str__(self) -> str:
        return self.name


@functools.cache
def table(backend: str) -> dict[str, Any]:
    loaded: dict[str, Any] = json.loads(
        (Path(__file__).parent / backend / "targets.json").read_bytes()
    )
    return loaded
