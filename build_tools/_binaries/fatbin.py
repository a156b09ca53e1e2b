"""The machine code and PTX that nvcc puts in a library's `.nv_fatbin` section."""

import re
import struct
import sys
from collections.abc import Iterator

from build_tools._binaries.cubin import cubin_kernels
from build_tools._binaries.elf import Span
from build_tools._binaries.kernels import Expansion, Image, Kernel

SECTION = ".nv_fatbin"

_MAGIC = 0xBA55ED50
_CONTAINER = struct.Struct("<I2xHQ")  # magic, and the sizes of its header and its entries
# kind; the sizes of its header, its code, and its code as compressed; capability; flags; full size
_ENTRY = struct.Struct("<H2xIQI8xI8xQ8xQ")
_PTX, _MACHINE_CODE = 1, 2
_SUFFIXES = {1 << 20: "a", 1 << 21: "f"}
_METHODS = {1 << 13: "lz4", 1 << 15: "zstd"}
_PTX_KERNEL = re.compile(rb"\.entry\s+([\w$]+)")


def fatbin_images(section: Span, expansion: Expansion) -> Iterator[Image]:
    position = section.past_zeros(0)
    while position < section.size:
        magic, header, size = section.unpack(_CONTAINER, position)
        if magic != _MAGIC or header < _CONTAINER.size:
            raise ValueError("its CUDA fat binary is garbled")
        yield from _entries(section.part(position + header, size), expansion)
        position = section.past_zeros(position + header + size)


def _entries(container: Span, expansion: Expansion) -> Iterator[Image]:
    position = 0
    while position < container.size:
        kind, header, size, packed, capability, flags, full = container.unpack(_ENTRY, position)
        if header < _ENTRY.size:
            raise ValueError("an entry of its CUDA fat binary is garbled")
        stored = container.part(position + header, size)
        position += header + size
        if kind not in (_PTX, _MACHINE_CODE):
            continue  # link-time code, which no device runs as it is
        method = next((name for bit, name in _METHODS.items() if flags & bit), None)
        code = expansion.expand(method, stored.read(0, packed), full) if method else stored.read()
        arch = str(capability) + "".join(s for bit, s in _SUFFIXES.items() if flags & bit)
        if kind == _PTX:
            kernels = (Kernel(sys.intern(name.decode())) for name in _PTX_KERNEL.findall(code))
            yield Image(f"compute_{arch}", size, tuple(kernels))
        else:
            yield Image(f"sm_{arch}", size, tuple(cubin_kernels(code)))
