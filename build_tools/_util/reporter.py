"""How the stages tell their caller what they are doing."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    done: int
    total: int
    finished: str
    seconds_left: float | None  # None until a typical unit has shown the pace


class Reporter:
    """Hears about a run and says nothing. Subclass it to show or log what happens."""

    @contextmanager
    def step(self, title: str) -> Iterator[None]:
        """Surrounds one stage of the work."""
        yield

    def note(self, message: str) -> None:
        """Something worth knowing."""

    def warn(self, message: str) -> None:
        """Something that may not be what the user meant."""

    def progress(self, progress: Progress) -> None:
        """One more compile or link job has finished."""
