"""Which archs a shared library really has code for."""

from typing import IO

from elftools.elf.elffile import ELFFile

from build_tools._binaries import fatbin


def device_archs(library: IO[bytes]) -> set[str]:
    section = ELFFile(library).get_section_by_name(fatbin.SECTION)
    return fatbin.fatbin_archs(section.data()) if section else set()
