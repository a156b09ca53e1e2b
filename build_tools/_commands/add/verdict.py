"""Whether a fork fits the ABI of its recipe, as far as the compiler was asked."""

from dataclasses import dataclass
from typing import Literal

from build_tools._commands.add.obstacles import Obstacle
from build_tools._toolchains.compiler_errors import CompilerError

Status = Literal["passed", "failed", "not checked"]


@dataclass(frozen=True)
class Verdict:
    status: Status = "not checked"
    reason: str = ""  # why the recipe has this ABI, in whole sentences
    obstacles: tuple[Obstacle, ...] = ()
    errors: tuple[CompilerError, ...] = ()  # with the recipe's ABI, and not among the obstacles
