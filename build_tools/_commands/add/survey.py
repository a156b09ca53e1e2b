"""What a fork's own build would do, whether setup.py or CMake told it."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Settings:
    """How one unit is compiled, in a recipe's terms."""

    include: tuple[str, ...] = ()
    defines: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    std: str | None = None
    archs: tuple[str, ...] = ()


@dataclass(frozen=True)
class Compilation:
    source: str
    on_device: bool
    settings: Settings


@dataclass(frozen=True)
class Extension:
    module: str
    units: tuple[Compilation, ...]
    libraries: tuple[str, ...] = ()


@dataclass(frozen=True)
class Survey:
    origin: str  # as a sentence names it
    extensions: tuple[Extension, ...] = ()
    unbuilt: tuple[str, ...] = ()  # modules that setup.py names but leaves to another build
    metadata: Mapping[str, str] = field(default_factory=dict)
    requires: tuple[str, ...] = ()
    packages: Mapping[str, str] = field(default_factory=dict)  # folder or file, by name
    switches: tuple[str, ...] = ()  # environment variables that it read
    asked_for_gpu: bool = False


@dataclass(frozen=True)
class Place:
    """Where the build ran: turns its paths into paths of the fork."""

    root: Path
    cwd: Path

    def in_fork(self, path: str) -> str | None:
        absolute = Path(os.path.normpath(self.cwd / path))
        inside = absolute.is_relative_to(self.root)
        return absolute.relative_to(self.root).as_posix() if inside else None
