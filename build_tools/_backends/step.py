"""A source file to compile, and the steps that compile it."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from build_tools._backends.target import Target

Language = Literal["c", "c++", "device"]
Command = tuple[str, ...]
# What a step does of its unit's work, from which its time and memory are guessed.
Part = Literal["whole", "front end", "assembler", "host front end", "host"]

# Relative to a step's folder, so that no command contains the build's own path.
PROJECT = Path("../../project")
OBJECT = "unit.o"
ASSEMBLER_DEPFILE = ("-Xassembler", "--MD=assembler.d")
# What SOURCE_DATE_EPOCH would give, but sccache hides that variable from the compiler.
FIXED_TIME = (
    "-Wno-builtin-macro-redefined",
    '-D__DATE__="Jan  1 1980"',
    '-D__TIME__="00:00:00"',
    '-D__TIMESTAMP__="Tue Jan  1 00:00:00 1980"',
)


@dataclass(frozen=True)
class Unit:
    """One source file to compile. Only a device unit has archs."""

    source: str
    language: Language
    archs: tuple[Target, ...]
    reason: str
    include: tuple[str, ...]
    flags: tuple[str, ...]
    header_defines: tuple[str, ...]  # macros whose text would not survive a command line
    memory_gb: float
    module: str = ""

    def as_json(self) -> dict[str, Any]:
        return {
            "source": self.source,
            "module": self.module,
            "language": self.language,
            "archs": [target.name for target in self.archs],
            "reason": self.reason,
        }


@dataclass(frozen=True)
class Shortcut:
    """A way to get the outputs of a step's first command from the step's inputs."""

    command: Command  # if it fails, that first command runs after all
    # These need no input. If `probe` fails then so would `command`, and the step need not wait.
    preprocess: Command
    probe: Command


@dataclass(frozen=True)
class Step:
    """One job. It runs in a folder of its own. A program named NAME.py is one of its `files`."""

    folder: str
    title: str
    source: str  # in the project
    commands: tuple[Command, ...]
    memory_gb: float
    units: tuple[Unit, ...] = ()
    # NAME.gz is preprocessed code. The commands write NAME, and a later step reads it unpacked.
    outputs: tuple[str, ...] = (OBJECT,)
    # Outputs of other steps, by the name that they get in this step's folder.
    inputs: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, str] = field(default_factory=dict)
    # For the preprocessor's output: a pattern, its replacement, and any pattern that forbids it.
    renames: tuple[tuple[str, ...], ...] = ()
    # These run first, to find out which files the step reads.
    preprocess: tuple[Command, ...] = ()
    compiles_preprocessed: bool = False
    # Flags that make the assembler list the files that it embeds. clang has none.
    assembler_depfile: Command = ASSEMBLER_DEPFILE
    shortcut: Shortcut | None = None
    part: Part = "whole"

    @property
    def output_paths(self) -> list[str]:
        return [f"{self.folder}/{name}" for name in self.outputs]

    @property
    def depends_on(self) -> set[str]:
        return {path.partition("/")[0] for path in self.inputs.values()}


def unit_id(source: str) -> str:
    """Device compilers name a unit's private symbols after its full path, unless given this."""
    return hashlib.md5(os.fsencode(source), usedforsecurity=False).hexdigest()


def gcc_step(step: Step) -> Step:
    """Adds the preprocessor run for a compiler that takes gcc's options."""
    [command] = step.commands
    return replace(step, preprocess=((*preprocess_only(command), *depfile_flags("read")),))


def preprocess_only(command: Sequence[str]) -> Command:
    """Without warnings, since the compiler gives them next."""
    return (*({"-c": "-E", OBJECT: "unit.ii"}.get(word, word) for word in command), "-w")


def depfile_flags(name: str) -> Command:
    return ("-MD", "-MT", OBJECT, "-MF", f"{name}.d")
