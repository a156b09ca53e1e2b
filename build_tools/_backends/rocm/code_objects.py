"""AMD code objects, loose or bundled in a library's `.hip_fatbin` section."""

import struct
from collections.abc import Iterator, Mapping
from typing import Any

from build_tools._backends.protocol import DeviceCode
from build_tools._backends.rocm.targets import TABLE
from build_tools._binaries.elf import DYNAMIC_SYMBOLS, NOTES, SYMBOLS, Elf, Span, UnsupportedError
from build_tools._binaries.kernels import Expansion, Image, Kernel, digest_of

_MACHINE = 224
_BUNDLE, _COMPRESSED = b"__CLANG_OFFLOAD_BUNDLE__", b"CCOB"
_COUNT = struct.Struct("<Q")
_ENTRY = struct.Struct("<QQQ")  # the code's offset and size, and the size of its name
_VERSION_AND_METHOD = struct.Struct("<4xHH")
_SIZES = {2: struct.Struct("<8xII8x"), 3: struct.Struct("<8xQQ8x")}  # as stored, and in full
_NOTE = struct.Struct("<III")
_METADATA = 32
_FEATURES = {"sramecc": 10, "xnack": 8}  # where each one's two bits are in the flags
_END_PROGRAM = (b"\0\0\x81\xbf", b"\0\0\xb0\xbf")
_MAX_TARGETS = 256


class CodeObjects(DeviceCode):
    section = ".hip_fatbin"
    elf_machine = _MACHINE

    def read_code_object(self, content: bytes) -> Image:
        return read_code_object(content)

    def read_section(self, section: Span, expansion: Expansion) -> Iterator[Image]:
        return _bundled_images(section, expansion)


def read_code_object(content: bytes) -> Image:
    if content.startswith(b"version https://git-lfs."):
        raise ValueError("it is a Git LFS pointer")
    elf = Elf(Span.of(content))
    if elf.machine != _MACHINE:
        raise ValueError("it is not code for an AMD GPU")
    known = {int(row["elf"], 16): name for name, row in TABLE["processors"].items()}
    arch = known.get(elf.flags & 0xFF, f"amdgpu-{elf.flags & 0xFF:#x}")
    for feature, shift in _FEATURES.items():
        arch += {2: f":{feature}-", 3: f":{feature}+"}.get(elf.flags >> shift & 3, "")
    return Image(arch, len(content), tuple(_kernels(elf)))


def _bundled_images(section: Span, expansion: Expansion) -> Iterator[Image]:
    """A library has a bundle for each unit."""
    position = section.skip_zeros(0)
    while position < section.size:
        rest = section.part(position, section.size - position)
        if rest.read(0, len(_COMPRESSED)) == _COMPRESSED:
            version, method = rest.unpack(_VERSION_AND_METHOD, 0)
            if version not in _SIZES:
                raise UnsupportedError(
                    f"its HIP code is compressed in format {version}, which is unknown"
                )
            size, full = rest.unpack(_SIZES[version], 0)
            packed = rest.read(_SIZES[version].size, size - _SIZES[version].size)
            bundle = expansion.expand("zstd" if method else "zlib", packed, full)
            images, _ = _bundle(Span.of(bundle))
            yield from (Image(i.arch, i.stored_size * size // full, i.kernels) for i in images)
        else:
            images, size = _bundle(rest)
            yield from images
        position = section.skip_zeros(position + size)


def _bundle(span: Span) -> tuple[list[Image], int]:
    (count,) = span.unpack(_COUNT, len(_BUNDLE))
    if span.read(0, len(_BUNDLE)) != _BUNDLE or count > _MAX_TARGETS:
        raise ValueError("its HIP fat binary is corrupt")
    position = end = len(_BUNDLE) + _COUNT.size
    images = []
    for _ in range(count):
        offset, size, length = span.unpack(_ENTRY, position)
        name = span.read(position + _ENTRY.size, length).decode(errors="replace")
        position += _ENTRY.size + length
        end = max(end, position, offset + size)
        if size and "amdgcn" in name:
            image = read_code_object(span.read(offset, size))
            images.append(Image(name.partition("--")[2] or image.arch, size, image.kernels))
    return images, end


def _kernels(elf: Elf) -> Iterator[Kernel]:
    section = elf.first(DYNAMIC_SYMBOLS) or elf.first(SYMBOLS)
    if section is None:
        return
    names, facts, unread = elf.strings_of(section), _metadata(elf), 2 * elf.span.size
    symbols = {names[symbol.name]: symbol for symbol in elf.symbols(section) if symbol.section}
    for name in (name.removesuffix(".kd") for name in symbols if name.endswith(".kd")):
        code, own = b"", facts.get(name, {})
        if symbol := symbols.get(name):
            text = elf.section(symbol.section)
            start = symbol.value - text.address
            # Hand-written kernels often state no size.
            code = elf.content(text).read(start, symbol.size or None)
            if (unread := unread - len(code)) < 0 and symbol.size:
                raise ValueError("a kernel's code in it is corrupt")
        spills = own.get(".vgpr_spill_count", 0) + own.get(".sgpr_spill_count", 0)
        registers, stack = own.get(".vgpr_count"), own.get(".private_segment_fixed_size", 0)
        yield Kernel(
            name,
            len(code),
            digest_of(code),
            registers,
            stack,
            spills,
            is_empty=code[:4] in _END_PROGRAM,
            has_parameters=own.get(".kernarg_segment_size") != 0,
        )


def _metadata(elf: Elf) -> Mapping[str, Mapping[str, int]]:
    """The numbers that the compiler noted of each kernel."""
    import msgpack

    section, position = elf.first(NOTES), 0
    notes = elf.content(section) if section else Span.of(b"")
    while position < notes.size:
        name_size, size, kind = notes.unpack(_NOTE, position)
        start = position + _NOTE.size + -(-name_size // 4) * 4
        position = start + -(-size // 4) * 4
        if kind == _METADATA:
            try:
                listed: Any = msgpack.unpackb(notes.read(start, size))["amdhsa.kernels"]
                return {k[".name"]: {n: v for n, v in k.items() if type(v) is int} for k in listed}
            except (KeyError, TypeError, AttributeError, msgpack.UnpackException) as error:
                raise ValueError("its kernels' metadata is corrupt") from error
    return {}
