"""The targets that nvcc put in a library's `.nv_fatbin` section."""

import struct
from collections.abc import Iterator

SECTION = ".nv_fatbin"

_MAGIC = struct.pack("<I", 0xBA55ED50)
_CONTAINER = struct.Struct("<6xHQ")  # sizes of its header and its entries
_ENTRY = struct.Struct("<H2xIQ12xI8xQ")  # kind, sizes of header and code, capability, flags
_PREFIXES = {1: "compute", 2: "sm"}
_SUFFIXES = {1 << 20: "a", 1 << 21: "f"}


def fatbin_archs(section: bytes) -> set[str]:
    """Raises `ValueError` if it is cut short."""
    try:
        return set(_archs(section))
    except struct.error as error:
        raise ValueError("its CUDA code is cut short") from error


def _archs(section: bytes) -> Iterator[str]:
    start = section.find(_MAGIC)
    while start >= 0:
        header, size = _CONTAINER.unpack_from(section, start)
        position, end = start + header, start + header + size
        while position < end:
            kind, header, size, capability, flags = _ENTRY.unpack_from(section, position)
            position += max(header, _ENTRY.size) + size
            if kind in _PREFIXES:
                suffix = "".join(letter for bit, letter in _SUFFIXES.items() if flags & bit)
                yield f"{_PREFIXES[kind]}_{capability}{suffix}"
        start = section.find(_MAGIC, max(end, start + 1))
