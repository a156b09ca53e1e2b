"""Reads text files in the encodings that editors use, and formats parts of messages."""

import codecs
import difflib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TypeVar

from build_tools._util.errors import InputError

T = TypeVar("T")
_MIB = 1 << 20


def read_user_file(path: Path, limit_mib: int) -> bytes:
    """The file without a byte-order mark, and as UTF-8 if it was saved as UTF-16."""
    try:
        with path.open("rb") as file:
            data = file.read(limit_mib * _MIB + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if len(data) > limit_mib * _MIB:
        raise InputError(f"{path} is larger than the limit of {limit_mib} MiB")
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        try:
            return data.decode("utf-16").encode()
        except UnicodeDecodeError as error:
            raise InputError(f"{path} is not valid UTF-16; save it as UTF-8") from error
    return data.removeprefix(codecs.BOM_UTF8)


def read_user_text(path: Path, limit_mib: int) -> str:
    data = read_user_file(path, limit_mib)
    try:
        text = data.decode()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}: line {line} is not UTF-8; save the file as UTF-8") from error
    return text.replace("\r\n", "\n").replace("\r", "\n")


def nearest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    by_folded = {choice.casefold(): choice for choice in known}
    matches = difflib.get_close_matches(word[:500].casefold(), by_folded, n=1, cutoff=cutoff)
    return by_folded[matches[0]] if matches else None


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that suggests the nearest choice, or lists all choices if none is near."""
    choices = list(known)
    if match := nearest(word, choices):
        return f"Did you mean {match!r}?"
    return f"Choose from: {listing(choices, 20)}." if choices else "There are none to choose from."


def listing(items: Sequence[object], most: int = 8) -> str:
    shown = ", ".join(map(str, items[:most]))
    return shown if len(items) <= most else f"{shown} and {len(items) - most} more"


def first_lines(
    items: Sequence[T], most: int, hint: str = "", line: Callable[[T], str] = str
) -> list[str]:
    """A line for each of the first `most` items, then "and N more" and `hint` if there are more."""
    more = [f"and {len(items) - most:,} more{hint}"] if len(items) > most else []
    return [*map(line, items[:most]), *more]


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
