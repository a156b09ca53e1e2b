"""Results go to stdout; progress and errors go to stderr."""

import json
import logging
import re
import sys
from collections.abc import Iterable, Sequence
from typing import TextIO

from build_tools._util.redact import redact

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_WORKFLOW_COMMAND = re.compile(r"(?m)^(\s*):(?=:)")


def printable(text: str) -> str:
    """A fork's file names and messages must not steer a terminal or a CI runner."""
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
    """For libraries' warnings, which quote URLs."""

    def emit(self, record: logging.LogRecord) -> None:
        say(f"warning: {record.getMessage()}")


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest:02d} s" if minutes else f"{rest} s"


def section(title: str, lines: Iterable[str]) -> list[str]:
    body = [f"  {line}" for line in lines]
    return ["", title, *body] if body else []


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    return ["  ".join([*map(str.ljust, row[:-1], widths), row[-1]]).rstrip() for row in rows]
