"""Which archs a shared library really has code for."""

from typing import IO

from elftools.elf.elffile import ELFFile

from build_tools._binaries import amdgpu, fatbin


def device_archs(library: IO[bytes]) -> set[str]:
    """Raises `ValueError` if its device code cannot be read."""
    elf = ELFFile(library)
    nvidia, amd = (elf.get_section_by_name(kind.SECTION) for kind in (fatbin, amdgpu))
    archs = fatbin.fatbin_archs(nvidia.data()) if nvidia else set()
    return archs | {target for target, _ in amdgpu.bundled_code(amd.data() if amd else b"")}
