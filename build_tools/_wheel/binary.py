"""All that an audit needs to know of one compiled file."""

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from build_tools._backends import device_backends
from build_tools._binaries.elf import EXECUTABLE, SHARED_OBJECT, Elf, Span, UnsupportedError
from build_tools._binaries.kernels import UNKNOWN_ARCH, Expansion, Image, Kernel
from build_tools._binaries.linkage import Linkage, linkage_of
from build_tools._binaries.segments import Segments

_HOSTS = {62: "x86_64", 183: "aarch64", 21: "ppc64le", 243: "riscv64"}
_UNREAD_HOSTS = {3: "i686", 22: "s390x", 40: "armv7l", 258: "loongarch64"}


@dataclass
class ArchCode:
    size: int = 0  # as stored, so compressed if it is
    kernels: dict[str, Kernel] = field(default_factory=dict)
    compression: set[str] = field(default_factory=set)  # the methods of its images


@dataclass(frozen=True)
class Binary:
    path: str
    size: int
    host: str | None  # None for a loose code object
    linkage: Linkage
    code: Mapping[str, ArchCode]
    unread: str | None = None  # why `code` may not be all of its device code
    has_damaged_sections: bool = False  # the loader reads no sections, so it still loads

    @property
    def compression(self) -> list[str]:
        return sorted({method for code in self.code.values() for method in code.compression})


def host_of(span: Span) -> str | None:
    """The CPU of a program or shared library. None for any other ELF file."""
    order: Literal["big", "little"] = "big" if span.read(5, 1) == b"\2" else "little"
    kind, machine = (int.from_bytes(span.read(at, 2), order) for at in (16, 18))
    return (_HOSTS | _UNREAD_HOSTS).get(machine) if kind in (SHARED_OBJECT, EXECUTABLE) else None


def read_binary(path: str, span: Span, expansion: Expansion) -> Binary | None:
    """None for an ELF file that no loader would load. Raises `ValueError` if it is corrupt."""
    readers = [backend.device_code for backend in device_backends().values()]
    for reader in readers:
        if int.from_bytes(span.read(18, 2), "little") == reader.elf_machine:
            image = reader.read_code_object(span.read())
            arch = min(reader.archs_in_paths([path]), default=image.arch)
            return Binary(path, span.size, None, Linkage(), _by_arch([replace(image, arch=arch)]))
    if (host := host_of(span)) is None:
        return None
    if host not in _HOSTS.values():
        return Binary(path, span.size, host, Linkage(), {}, f"files for {host} are not read")
    segments = Segments(span)
    if segments.is_debug_file:
        return None
    binary = Binary(path, span.size, host, linkage_of(segments), {})
    try:
        elf = Elf(span)
    except UnsupportedError as error:
        return replace(binary, unread=str(error))
    except ValueError as error:
        return replace(binary, unread=str(error), has_damaged_sections=True)
    images = (
        reader.read_section(elf.content(elf.by_name[reader.section]), expansion)
        for reader in readers
        if reader.section in elf.by_name
    )
    try:
        code = _by_arch(itertools.chain.from_iterable(images))
    except UnsupportedError as error:
        return replace(binary, unread=str(error))
    unread = "some of it is in an unknown format" if code.pop(UNKNOWN_ARCH, None) else None
    return replace(binary, code=code, unread=unread)


def _by_arch(images: Iterable[Image]) -> dict[str, ArchCode]:
    code: dict[str, ArchCode] = {}
    for image in images:
        own = code.setdefault(image.arch, ArchCode())
        own.size += image.stored_size
        own.compression.update(filter(None, [image.compression]))
        own.kernels.update((kernel.name, kernel) for kernel in image.kernels)
    return code
