"""The step that links a module's relocatable device code, as `nvcc -dlink` does."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from build_tools._backends.cuda.nvcc_stages import dry_run
from build_tools._backends.step import OBJECT, Step, depfile_flags
from build_tools._recipe.values import RELOCATABLE
from build_tools._util import ToolchainError


def is_relocatable(flags: Sequence[str]) -> bool:
    return not RELOCATABLE.isdisjoint(flags)


def with_commands(
    step: Step, nvcc: Sequence[str], archives: Sequence[Path], environment: Mapping[str, str]
) -> Step:
    """nvlink writes its options into the code, so libraries are given as inputs, not by folder."""
    link = [*nvcc, "-dlink", *step.inputs, *map(str, archives)]
    if not (commands := dry_run(link, environment)):
        raise ToolchainError(f"{nvcc[0]} cannot link device code with: {' '.join(link[1:])}")
    *before, last = (
        tuple(word for word in command if not word.startswith(("-L", "-l")))
        if command[0].endswith("/nvlink")
        else command
        for command in commands
    )
    assert OBJECT in last
    return replace(step, commands=(*before, (*last, *depfile_flags("host"))))
