"""How the stages tell their caller what they are doing: a `Reporter`, and the log of `-v`."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from build_tools._util.credentials import redact


def _hide_credentials(record: logging.LogRecord) -> bool:
    """A filter of the logger, so that it also protects the handlers that API users add."""
    record.msg, record.args = redact(record.getMessage()), None
    return True


log = logging.getLogger("build_tools")
log.addFilter(_hide_credentials)


@dataclass(frozen=True)
class Progress:
    done: int
    total: int
    finished: str
    seconds_left: float | None  # None until a typical unit has finished


class Reporter:
    """Receives the progress of a run and ignores it. Subclass it to show or log that progress."""

    @contextmanager
    def step(self, title: str) -> Iterator[None]:
        """A context manager around one stage of the work."""
        yield

    def note(self, message: str) -> None:
        """Information for the user."""

    def warn(self, message: str) -> None:
        """Something that may be a mistake."""

    def progress(self, progress: Progress) -> None:
        """One more compile or link job has finished."""
