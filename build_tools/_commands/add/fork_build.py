"""What a fork's own build would do, as read from setup.py or compile_commands.json."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from build_tools._recipe.model import FurtherSourceSettings, GenerateSettings
from build_tools._sources.tree import Tree

# Where setuptools gathers the wheel's files, in the copy of the fork.
WHEEL_FOLDER = "build/wheel"


@dataclass(frozen=True)
class CompileSettings:
    """How one unit is compiled, in a recipe's terms."""

    include: tuple[str, ...] = ()
    defines: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    std: str | None = None
    archs: tuple[str, ...] = ()
    uses_toolkit: bool = False  # it searches the headers of a GPU toolkit


@dataclass(frozen=True)
class Compilation:
    source: str
    on_device: bool
    settings: CompileSettings


@dataclass(frozen=True)
class Extension:
    module: str
    units: tuple[Compilation, ...]
    libraries: tuple[str, ...] = ()
    archives: tuple[str, ...] = ()  # static libraries and objects that the fork has prebuilt
    hipify: bool = False


@dataclass(frozen=True)
class CMakeCall:
    source: str  # the project's folder in the fork
    options: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class ForkBuild:
    origin: str  # "setup.py" or "compile_commands.json"
    extensions: tuple[Extension, ...] = ()
    unbuilt: tuple[str, ...] = ()  # modules that setup.py names but leaves to another build
    metadata: Mapping[str, str] = field(default_factory=dict)
    requires: tuple[str, ...] = ()
    packages: Mapping[str, str] = field(default_factory=dict)  # folder or file, by name
    env_read: tuple[str, ...] = ()  # the environment variables that setup.py read
    written: Mapping[str, bytes] = field(default_factory=dict)  # files that the scripts wrote
    asked_for_gpu: bool = False
    # What setuptools' `build` left for the wheel besides the modules, by path there.
    wheel_files: Mapping[str, bytes] = field(default_factory=dict)
    module_files: tuple[str, ...] = ()  # where it would put the modules
    scripts: tuple[GenerateSettings, ...] = ()  # the fork's own, which its build started
    cmake: CMakeCall | None = None  # how setup.py would configure its CMake project
    # What its CMake files download, by the name of the further source.
    fetched: Mapping[str, tuple[FurtherSourceSettings, Tree]] = field(default_factory=dict)


@dataclass(frozen=True)
class BuildPaths:
    """Turns the paths in a build's commands into paths relative to the fork's root."""

    root: Path
    cwd: Path

    def in_fork(self, path: str) -> str | None:
        absolute = Path(os.path.normpath(self.cwd / path))
        inside = absolute.is_relative_to(self.root)
        return absolute.relative_to(self.root).as_posix() if inside else None
