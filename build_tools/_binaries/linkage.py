"""What a shared library needs from the machine that loads it."""

import re
import struct
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from build_tools._binaries.elf import DYNAMIC, DYNAMIC_SYMBOLS, Elf, Span, records

_ENTRY, _INDEX = struct.Struct("<qQ"), struct.Struct("<H")
_NEED, _VERSION = struct.Struct("<2xH4xII"), struct.Struct("<6xHII")
_NEEDED, _SONAME, _RPATH, _RUNPATH = 1, 14, 15, 29
_VERSION_INDICES, _VERSION_NEEDS = 0x6FFFFFFF, 0x6FFFFFFE
_MOST_VERSIONS = 1 << 15

# at::, c10:: and torch:: in mangled form, and CPython's API.
TORCH_CPP = re.compile(r"_Z.*(?<!\d)(2at|3c10|5torch)\d")
CPYTHON = re.compile(r"_?Py[A-Z_]")


@dataclass(frozen=True)
class Linkage:
    soname: str | None = None
    needed: tuple[str, ...] = ()
    rpaths: tuple[str, ...] = ()
    imports: tuple[str, ...] = ()
    versions: Mapping[str, str] = field(default_factory=dict)  # such as GLIBC_2.34: a symbol of it


def read_linkage(library: Path) -> Linkage:
    with library.open("rb") as file:
        return linkage_of(Elf(Span.of_file(file)))


def linkage_of(elf: Elf) -> Linkage:
    dynamic, table = elf.first(DYNAMIC), elf.first(DYNAMIC_SYMBOLS)
    if dynamic is None or table is None:
        return Linkage()
    strings = elf.strings_of(dynamic)
    entries = list(records(_ENTRY, elf.content(dynamic).read()))

    def tagged(*tags: int) -> list[str]:
        return [strings[value] for tag, value in entries if tag in tags]

    needs, indices = _version_needs(elf), elf.first(_VERSION_INDICES)
    numbers = [n for (n,) in records(_INDEX, elf.content(indices).read())] if indices else []
    names, imports, versions = elf.strings_of(table), [], dict.fromkeys(needs.values(), "")
    for index, symbol in enumerate(elf.symbols(table)):
        if symbol.section == 0 and symbol.name:
            imports.append(names[symbol.name])
            if index < len(numbers) and (version := needs.get(numbers[index] & 0x7FFF)):
                versions[version] = versions[version] or imports[-1]
    rpaths = tuple(path for text in tagged(_RPATH, _RUNPATH) for path in text.split(":"))
    soname = next(iter(tagged(_SONAME)), None)
    return Linkage(soname, tuple(tagged(_NEEDED)), rpaths, tuple(imports), versions)


def _version_needs(elf: Elf) -> dict[int, str]:
    section = elf.first(_VERSION_NEEDS)
    if section is None:
        return {}
    span, strings = Span.of(elf.content(section).read()), elf.strings_of(section)
    needs, position, seen = {}, 0, 0
    for _ in range(min(section.info, _MOST_VERSIONS)):
        count, first, following = span.unpack(_NEED, position)
        if (seen := seen + count) > _MOST_VERSIONS:
            raise ValueError("its table of symbol versions is garbled")
        at = position + first
        for _ in range(count):
            number, name, step = span.unpack(_VERSION, at)
            needs[number & 0x7FFF], at = strings[name], at + step
        position += following
    return needs
