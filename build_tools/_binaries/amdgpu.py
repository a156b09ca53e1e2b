"""AMD code objects, loose or bundled in a library's `.hip_fatbin` section."""

import io
import struct
from collections.abc import Iterator
from dataclasses import dataclass

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from build_tools._targets.target import table

SECTION = ".hip_fatbin"

_BUNDLE, _COMPRESSED_BUNDLE = b"__CLANG_OFFLOAD_BUNDLE__", b"CCOB"
_COUNT = struct.Struct("<Q")
_ENTRY = struct.Struct("<QQQ")  # the code's offset and size, and the size of its name
_DESCRIPTOR = ".kd"


@dataclass(frozen=True)
class CodeObject:
    processor: str
    kernels: frozenset[str]


def read_code_object(content: bytes) -> CodeObject:
    """Raises `ValueError` if it is none."""
    if content.startswith(b"version https://git-lfs."):
        raise ValueError("it is a Git LFS pointer")
    try:
        elf = ELFFile(io.BytesIO(content))
        if elf["e_machine"] != "EM_AMDGPU":
            raise ValueError(f"it is code for {elf['e_machine']}, not for an AMD GPU")
        tables = [s for s in elf.iter_sections() if isinstance(s, SymbolTableSection)]
        names = {s.name for t in tables for s in t.iter_symbols() if s["st_shndx"] != "SHN_UNDEF"}
    except (ELFError, OverflowError) as error:
        raise ValueError(f"it is not a whole ELF file ({error})") from error
    number = elf["e_flags"] & 0xFF
    known = {int(row["elf"], 16): name for name, row in table("rocm")["processors"].items()}
    kernels = frozenset(n.removesuffix(_DESCRIPTOR) for n in names if n.endswith(_DESCRIPTOR))
    return CodeObject(known.get(number, f"the unknown processor {number:#x}"), kernels)


def bundled_code(section: bytes) -> Iterator[tuple[str, CodeObject]]:
    """Each target, with its features, and its code. A library has a bundle for each unit."""
    if section.startswith(_COMPRESSED_BUNDLE):
        raise ValueError("its HIP code is compressed; take --offload-compress out of hip_flags")
    start = section.find(_BUNDLE)
    try:
        while start >= 0:
            position = end = start + len(_BUNDLE) + _COUNT.size
            for _ in range(_COUNT.unpack_from(section, start + len(_BUNDLE))[0]):
                offset, size, length = _ENTRY.unpack_from(section, position)
                position += _ENTRY.size + length
                name = section[position - length : position].decode(errors="replace")
                end = max(end, start + offset + size)
                if size and "amdgcn" in name:
                    code = section[start + offset : start + offset + size]
                    yield name.partition("--")[2], read_code_object(code)
            start = section.find(_BUNDLE, end)
    except (struct.error, OverflowError) as error:
        raise ValueError("its HIP code is cut short") from error
