"""An ELF file as the dynamic loader sees it: by its program headers, with no use of sections."""

import struct
from collections import defaultdict
from typing import NamedTuple

from build_tools._binaries.elf import EXECUTABLE, MAGIC, Span, records

LOAD, DYNAMIC, INTERPRETER, THREAD_LOCAL, STACK = 1, 2, 3, 7, 0x6474E551
EXECUTE = 1

_HEADER = struct.Struct("<7xB8xHH4x8xQ8x4x2xHH")
_SEGMENT = struct.Struct("<IIQQ8xQQQ")
_ENTRY = struct.Struct("<qQ")
_FLAGS_1, _IS_PIE = 0x6FFFFFFB, 0x08000000


class Segment(NamedTuple):
    type: int
    flags: int
    offset: int
    address: int
    file_size: int
    memory_size: int
    alignment: int


class Segments:
    def __init__(self, span: Span) -> None:
        if span.read(0, 6) != MAGIC + b"\2\1":
            raise ValueError("it is not a little-endian 64-bit ELF file")
        self.span = span
        self.os_abi, self.type, self.machine, start, size, count = span.unpack(_HEADER, 0)
        if size != _SEGMENT.size:
            raise ValueError("it has no usable program headers")
        self.all = list(map(Segment._make, records(_SEGMENT, span.read(start, size * count))))
        self.loaded = [segment for segment in self.all if segment.type == LOAD]
        for segment in self.loaded:
            if segment.file_size:
                span.part(segment.offset, segment.file_size)  # raises if the file is truncated
        self.tags: dict[int, list[int]] = defaultdict(list)
        if (dynamic := self.first(DYNAMIC)) and dynamic.file_size:
            table = self.at(dynamic.address).read(0, dynamic.file_size)
            for tag, value in records(_ENTRY, table):
                if not tag:
                    break
                self.tags[tag].append(value)

    def first(self, kind: int) -> Segment | None:
        return next((segment for segment in self.all if segment.type == kind), None)

    def tag(self, tag: int) -> int:
        """The value of a dynamic tag, or 0."""
        return self.tags.get(tag, [0])[-1]

    @property
    def flags_1(self) -> int:
        return self.tag(_FLAGS_1)

    @property
    def is_program(self) -> bool:
        return bool(self.type == EXECUTABLE or self.flags_1 & _IS_PIE)

    @property
    def is_debug_file(self) -> bool:
        """`objcopy --only-keep-debug` keeps the program headers, but not what they point to."""
        dynamic = self.first(DYNAMIC)
        return dynamic is not None and not dynamic.file_size

    def at(self, address: int) -> Span:
        """From that address in memory to the end of its segment."""
        for segment in reversed(self.loaded):
            if 0 <= (inside := address - segment.address) < segment.file_size:
                return self.span.part(segment.offset + inside, segment.file_size - inside)
        raise ValueError("its dynamic section points outside the file")
