"""Results go to stdout; progress and errors go to stderr."""

import json
import logging
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple, TextIO

from build_tools._util import log, redact

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_WORKFLOW_COMMAND = re.compile(r"(?m)^(\s*):(?=:)")


class Output(NamedTuple):
    """A command's result in both forms. `--json` chooses which one is printed."""

    json: Mapping[str, object]
    lines: Iterable[str]
    failure_code: int = 1

    @property
    def exit_code(self) -> int:
        return 0 if self.json.get("ok", True) else self.failure_code


def printable(text: str) -> str:
    """Hides credentials, and escapes text that a terminal or CI runner would take as a command."""
    escaped = _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", redact(text))
    return _WORKFLOW_COMMAND.sub(r"\1\\:", escaped)


def _write(stream: TextIO, text: str) -> None:
    encoding = stream.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


def show(text: str) -> None:
    _write(sys.stdout, printable(text))


def say(text: str) -> None:
    _write(sys.stderr, printable(text))


def print_json(value: object) -> None:
    print(json.dumps(_redacted(value), indent=2))


def _redacted(value: object) -> object:
    if isinstance(value, dict):
        return {key: _redacted(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_redacted, value))
    return redact(value) if isinstance(value, str) else value


class LogHandler(logging.Handler):
    """Prints through `say`, which hides credentials and keeps the progress bar intact."""

    def emit(self, record: logging.LogRecord) -> None:
        say(f"{record.levelname.lower()}: {record.getMessage()}")


@contextmanager
def verbose_log(enabled: bool) -> Iterator[None]:
    handler, level = LogHandler(), log.level
    if enabled:
        log.addHandler(handler)
        log.setLevel(logging.DEBUG)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest:02d} s" if minutes else f"{rest} s"


def section(title: str, lines: Iterable[str]) -> list[str]:
    body = [f"  {line}" for line in lines]
    return ["", title, *body] if body else []


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    return ["  ".join([*map(str.ljust, row[:-1], widths), row[-1]]).rstrip() for row in rows]
