"""All that an audit needs to know of one compiled file."""

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from build_tools._binaries import amdgpu, fatbin
from build_tools._binaries.elf import EXECUTABLE, SHARED_OBJECT, Elf, Span
from build_tools._binaries.kernels import Expansion, Image, Kernel
from build_tools._binaries.linkage import Linkage, linkage_of

_HOSTS = {62: "x86_64", 183: "aarch64", 21: "ppc64le", 243: "riscv64"}


@dataclass
class ArchCode:
    size: int = 0  # as stored, so compressed if it is
    kernels: dict[str, Kernel] = field(default_factory=dict)


@dataclass(frozen=True)
class Binary:
    path: str
    size: int
    host: str | None  # None for a loose code object
    linkage: Linkage
    code: Mapping[str, ArchCode]


def read_binary(path: str, span: Span, expansion: Expansion) -> Binary | None:
    """None for an ELF file that no loader would load. Raises `ValueError` if it is garbled."""
    kind, machine = (int.from_bytes(span.read(at, 2), "little") for at in (16, 18))
    if machine == amdgpu.MACHINE:
        return Binary(
            path, span.size, None, Linkage(), _by_arch([amdgpu.read_code_object(span.read())])
        )
    if kind not in (SHARED_OBJECT, EXECUTABLE) or machine not in _HOSTS:
        return None
    elf = Elf(span)
    readers = {fatbin.SECTION: fatbin.fatbin_images, amdgpu.SECTION: amdgpu.bundled_images}
    images = (
        read(elf.content(elf.by_name[name]), expansion)
        for name, read in readers.items()
        if name in elf.by_name
    )
    code = _by_arch(itertools.chain.from_iterable(images))
    return Binary(path, span.size, _HOSTS[machine], linkage_of(elf), code)


def _by_arch(images: Iterable[Image]) -> dict[str, ArchCode]:
    code: dict[str, ArchCode] = {}
    for image in images:
        own = code.setdefault(image.arch, ArchCode())
        own.size += image.stored_size
        own.kernels.update((kernel.name, kernel) for kernel in image.kernels)
    return code
