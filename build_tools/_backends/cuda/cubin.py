"""The kernels in one CUDA machine-code image."""

import struct
import sys
from collections.abc import Iterator

from build_tools._binaries.elf import SYMBOLS, Elf, Span, records
from build_tools._binaries.kernels import Kernel, digest_of

_IS_KERNEL = 0x10
_PAIR = struct.Struct("<II")
_WITH_PAYLOAD = 4
_FRAME_SIZE, _PARAMETER_BANK, _REGISTERS, _ANNOTATIONS = 0x11, 0x0A, 0x2F, 0x55
_SPILL = 1
# Since Volta an instruction has 16 bytes, and its low 12 bits say what it does.
_INSTRUCTION = struct.Struct("<H14x")
_IDLE = {0x94D, 0x95C, 0x947, 0x918}  # EXIT, BPT, BRA, NOP
_MAX_STUB_BYTES = 512


def cubin_kernels(content: bytes) -> Iterator[Kernel]:
    elf = Elf(Span.of(content))
    table = elf.first(SYMBOLS)
    if table is None:
        return
    facts = {
        (attribute, symbol): value
        for attribute, payload in _attributes(elf, ".nv.info")
        if attribute in (_FRAME_SIZE, _REGISTERS)
        for symbol, value in records(_PAIR, payload)
    }
    names, unread = elf.strings_of(table), 2 * len(content)
    for index, symbol in enumerate(elf.symbols(table)):
        if not (symbol.other & _IS_KERNEL and symbol.section):
            continue
        name = sys.intern(names[symbol.name])
        text, notes = (elf.by_name.get(f"{kind}.{name}") for kind in (".text", ".nv.info"))
        if text is None or (unread := unread - text.size - (notes.size if notes else 0)) < 0:
            raise ValueError("a kernel's code in it is corrupt")
        code, stack = elf.content(text).read(), facts.get((_FRAME_SIZE, index), 0)
        spills = _spills(elf, name) if stack else 0
        registers, is_empty = facts.get((_REGISTERS, index)), _is_empty(code)
        # Only a tiny kernel's parameters matter, and a wheel can have a million kernels.
        has_parameters = len(code) > _MAX_STUB_BYTES or _has_parameters(elf, name)
        yield Kernel(
            name, len(code), digest_of(code), registers, stack, spills, is_empty, has_parameters
        )


def _attributes(elf: Elf, name: str) -> Iterator[tuple[int, bytes]]:
    content = elf.content(elf.by_name[name]).read() if name in elf.by_name else b""
    position = 0
    while position + 4 <= len(content):
        form, attribute, size = struct.unpack_from("<BBH", content, position)
        position += 4
        if form == _WITH_PAYLOAD:
            yield attribute, content[position : position + size]
            position += size


def _spills(elf: Elf, kernel: str) -> int:
    """ptxas marks each store and load of a spilled register."""
    notes = (text for kind, text in _attributes(elf, f".nv.info.{kernel}") if kind == _ANNOTATIONS)
    pairs = (pair for text in notes for pair in records(_PAIR, text[: len(text) // 8 * 8]))
    return sum(kind == _SPILL for kind, _ in pairs)


def _has_parameters(elf: Elf, kernel: str) -> bool:
    """The bank's record is a symbol, an offset, and last the size of the parameters."""
    attributes = _attributes(elf, f".nv.info.{kernel}")
    return any(kind == _PARAMETER_BANK and any(text[6:]) for kind, text in attributes)


def _is_empty(code: bytes) -> bool:
    """Its first instruction sets the stack up, whatever it is for."""
    if len(code) > _MAX_STUB_BYTES or len(code) % _INSTRUCTION.size:
        return False
    return all(low & 0xFFF in _IDLE for (low,) in records(_INSTRUCTION, code[_INSTRUCTION.size :]))
