"""The machine code and PTX that nvcc puts in a library's `.nv_fatbin` section."""

import re
import struct
import sys
from collections.abc import Iterator
from dataclasses import replace

from build_tools._backends.cuda.cubin import cubin_kernels
from build_tools._backends.protocol import DeviceCode
from build_tools._binaries.elf import Span
from build_tools._binaries.kernels import UNKNOWN_ARCH, Expansion, Image, Kernel

_MAGIC = 0xBA55ED50
_CONTAINER = struct.Struct("<I2xHQ")  # magic, and the sizes of its header and its entries
# kind; the sizes of its header, its code, and its code as compressed; capability; flags; full size
_ENTRY = struct.Struct("<H2xIQI8xI8xQ8xQ")
_PTX, _MACHINE_CODE, _CONCATENATED = 1, 2, 0x100
_LINK_TIME = (4, 8, 16, 32, 64)  # cubins of old, LTO IR and relocatable code: no device runs them
_PAIR = struct.Struct("<II")
_OPTIONS, _NAME = 20, 32  # where an entry's header has the places of these two texts
_SUFFIXES = {1 << 20: "a", 1 << 21: "f"}
_METHODS = {1 << 13: "lz4", 1 << 15: "zstd"}
_PTX_KERNEL = re.compile(rb"\.entry\s+([\w$]+)")


class FatBinaries(DeviceCode):
    section = ".nv_fatbin"

    def read_section(self, section: Span, expansion: Expansion) -> Iterator[Image]:
        position = section.skip_zeros(0)
        while position < section.size:
            magic, header, size = section.unpack(_CONTAINER, position)
            if magic != _MAGIC or header < _CONTAINER.size:
                raise ValueError("its CUDA fat binary is corrupt")
            yield from _entries(section.part(position + header, size), expansion)
            position = section.skip_zeros(position + header + size)


def _entries(container: Span, expansion: Expansion) -> Iterator[Image]:
    position = 0
    while position < container.size:
        kind, header, size, packed, capability, flags, full = container.unpack(_ENTRY, position)
        if header < _ENTRY.size:
            raise ValueError("an entry of its CUDA fat binary is corrupt")
        head, stored = container.part(position, header), container.part(position + header, size)
        position += header + size
        if kind in _LINK_TIME:
            continue
        if kind not in (_PTX, _MACHINE_CODE, _CONCATENATED):
            yield Image(UNKNOWN_ARCH, size, ())
            continue
        method = next((name for bit, name in _METHODS.items() if flags & bit), None)
        code = expansion.expand(method, stored.read(0, packed), full) if method else stored.read()
        if kind == _CONCATENATED:
            images = list(_concatenated(head, Span.of(code), size))
        else:
            images = [_image(kind, capability, flags, code, size)]
        yield from (replace(image, compression=method) for image in images)


def _concatenated(head: Span, code: Span, stored_size: int) -> Iterator[Image]:
    """`nvcc --concat` compresses several entries as one, and lists their headers in its own."""
    count, _ = head.unpack(_PAIR, _ENTRY.size)
    position, end = _ENTRY.size + _PAIR.size, 0
    for _ in range(count):
        # The field that otherwise has the header's size has the place of the code.
        kind, start, size, _, capability, flags, _ = head.unpack(_ENTRY, position)
        if start < end or not size:
            raise ValueError("a concatenated entry of its CUDA fat binary is corrupt")
        if kind in (_PTX, _MACHINE_CODE):
            share = stored_size * size // max(code.size, 1)
            yield _image(kind, capability, flags, code.read(start, size), share)
        position += _header_size(head.part(position, head.size - position))
        end = start + size


def _header_size(header: Span) -> int:
    """It ends, padded to 8 bytes, after the last of its zero-terminated texts."""
    options, _ = header.unpack(_PAIR, _OPTIONS)
    texts = (header.unpack(_PAIR, at) for at in (_NAME, options) if at)
    end = max([_ENTRY.size, *(start + length + 1 for start, length in texts)])
    return -(-int(end) // 8) * 8


def _image(kind: int, capability: int, flags: int, code: bytes, stored_size: int) -> Image:
    arch = str(capability) + "".join(s for bit, s in _SUFFIXES.items() if flags & bit)
    if kind == _PTX:
        kernels = (Kernel(sys.intern(name.decode())) for name in _PTX_KERNEL.findall(code))
        return Image(f"compute_{arch}", stored_size, tuple(kernels))
    return Image(f"sm_{arch}", stored_size, tuple(cubin_kernels(code)))
