"""Little-endian 64-bit ELF, read piece by piece.

A large wheel has millions of symbols in thousands of images, which pyelftools takes minutes over.
Every function here raises `ValueError` for a file that contradicts itself.
"""

import functools
import os
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import IO, Any, NamedTuple

MAGIC = b"\x7fELF"
SHARED_OBJECT, EXECUTABLE = 3, 2
SYMBOLS, NOTES, DYNAMIC_SYMBOLS = 2, 7, 11
MAX_PIECE = 256 << 20

_HEADER = struct.Struct("<16xHH4x8x8xQI2x2x2xHHH")
_SECTION = struct.Struct("<II8xQQQII16x")
SYMBOL = struct.Struct("<IBBHQQ")
_NO_BITS, _EXTENDED = 8, 0xFFFF
_MAX_NAME_BYTES = 1 << 16


class UnsupportedError(ValueError):
    """The file may be valid, but this reader does not support its format or size."""


@dataclass(frozen=True)
class Span:
    """A range of bytes in memory or in a file."""

    size: int
    _read: Callable[[int, int], bytes]

    @classmethod
    def of(cls, content: bytes) -> "Span":
        return cls(len(content), lambda start, count: content[start : start + count])

    @classmethod
    def of_file(cls, file: IO[bytes]) -> "Span":
        descriptor = file.fileno()
        return cls(os.fstat(descriptor).st_size, lambda at, count: os.pread(descriptor, count, at))

    def part(self, start: int, count: int) -> "Span":
        self._require(start, count)
        return Span(count, lambda at, wanted: self._read(start + at, wanted))

    def read(self, start: int = 0, count: int | None = None) -> bytes:
        count = self.size - start if count is None else count
        self._require(start, count)
        if count > MAX_PIECE:
            raise UnsupportedError(
                f"one piece of it is larger than the limit of {MAX_PIECE >> 20} MiB"
            )
        return self._read(start, count)

    def unpack(self, layout: struct.Struct, start: int) -> tuple[Any, ...]:
        return layout.unpack(self.read(start, layout.size))

    def skip_zeros(self, start: int) -> int:
        while start < self.size:
            chunk = self.read(start, min(4096, self.size - start))
            if rest := chunk.lstrip(b"\0"):
                return start + len(chunk) - len(rest)
            start += len(chunk)
        return start

    def _require(self, start: int, count: int) -> None:
        if start < 0 or count < 0 or start + count > self.size:
            raise ValueError("it is truncated, or an offset in it is wrong")


class Section(NamedTuple):
    name: str
    type: int
    address: int
    offset: int
    size: int
    link: int
    info: int


class Symbol(NamedTuple):
    name: int  # an offset into the table's strings
    info: int
    other: int
    section: int
    value: int
    size: int


class Strings:
    def __init__(self, table: bytes) -> None:
        self._table = table
        # Names may overlap, so a corrupt table could yield far more than it holds.
        self._budget = 16 * len(table) + (1 << 20)

    def __getitem__(self, start: int) -> str:
        end = self._table.find(b"\0", start, start + _MAX_NAME_BYTES)
        self._budget -= end - start
        if end < 0 or self._budget < 0:
            raise ValueError("its string table is corrupt")
        return self._table[start:end].decode(errors="replace")


class Elf:
    def __init__(self, span: Span) -> None:
        if span.read(0, 6) != MAGIC + b"\2\1":
            raise ValueError("it is not a little-endian 64-bit ELF file")
        self.span = span
        self.type, self.machine, start, self.flags, size, count, names = span.unpack(_HEADER, 0)
        if not start:
            raise UnsupportedError("its section table has been stripped")
        if size != _SECTION.size:
            raise ValueError("it has no usable section table")
        first = span.unpack(_SECTION, start)
        rows = list(_SECTION.iter_unpack(span.read(start, (count or first[4]) * size)))
        names = first[5] if names == _EXTENDED else names
        if names >= len(rows):
            raise ValueError("its section table has no names")
        strings = Strings(span.read(rows[names][3], rows[names][4]))
        self.sections = [Section(strings[row[0]], *row[1:]) for row in rows]

    @functools.cached_property
    def by_name(self) -> dict[str, Section]:
        return {section.name: section for section in self.sections}

    def first(self, kind: int) -> Section | None:
        return next((section for section in self.sections if section.type == kind), None)

    def content(self, section: Section) -> Span:
        return (
            self.span.part(0, 0)
            if section.type == _NO_BITS
            else self.span.part(section.offset, section.size)
        )

    def section(self, index: int) -> Section:
        if index >= len(self.sections):
            raise ValueError("it refers to a section that does not exist")
        return self.sections[index]

    def strings_of(self, section: Section) -> Strings:
        return Strings(self.content(self.section(section.link)).read())

    def symbols(self, section: Section) -> Iterator[Symbol]:
        return map(Symbol._make, records(SYMBOL, self.content(section).read()))


def records(layout: struct.Struct, content: bytes) -> Iterator[tuple[Any, ...]]:
    if len(content) % layout.size:
        raise ValueError("one of its tables is truncated")
    return layout.iter_unpack(content)
