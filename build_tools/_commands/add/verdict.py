"""Whether a fork fits the ABI of its recipe."""

from dataclasses import dataclass

from build_tools._commands.add.obstacles import Obstacle


@dataclass(frozen=True)
class Verdict:
    obstacles: tuple[Obstacle, ...] = ()
