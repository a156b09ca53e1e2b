"""What a shared library needs from the machine that loads it, and what it gives to others."""

import re
import struct
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from build_tools._binaries.elf import SYMBOL, Span, Strings, records
from build_tools._binaries.segments import THREAD_LOCAL, Segment, Segments

# Dynamic tags.
_NEEDED, _HASH, _STRINGS, _SYMBOLS, _STRINGS_SIZE = 1, 4, 5, 6, 10
_SONAME, _RPATH, _RUNPATH, _FLAGS, _GNU_HASH = 14, 15, 29, 30, 0x6FFFFEF5
_VERSION_INDICES, _VERSION_DEFINITIONS, _VERSION_NEEDS = 0x6FFFFFF0, 0x6FFFFFFC, 0x6FFFFFFE
_RELOCATION_TABLES = ((7, 8), (23, 2))  # the tags of each one's address and size

_WORD, _TWO_WORDS = struct.Struct("<I"), struct.Struct("<II")
_NEED, _NEEDED_VERSION = struct.Struct("<4xIII"), struct.Struct("<4xHHII")
_DEFINITION, _GNU_HASH_HEADER = struct.Struct("<4xH6xII"), struct.Struct("<III4x")
_RELOCATION = struct.Struct("<8xII8x")  # its type and its symbol
_LOCAL, _GLOBAL, _WEAK = 0, 1, 2
_WEAK_VERSION, _HIDDEN_VERSION, _FIRST_NAMED_VERSION = 2, 0x8000, 2
_STATIC_TLS, _NO_DLOPEN = 0x10, 0x40
_INITIAL_EXEC = {62: 18, 183: 1030, 21: 73, 243: 11}  # the relocation's type, by machine
_MAX_VERSIONS = 1 << 15

# at::, c10:: and torch:: in mangled form, and CPython's API.
TORCH_CPP = re.compile(r"_Z.*(?<!\d)(2at|3c10|5torch)\d")
CPYTHON = re.compile(r"_?Py[A-Z_]")


class Reference(NamedTuple):
    """A symbol without which the library does not load."""

    name: str
    version: str | None = None
    library: str | None = None  # where the linker found that version

    def __str__(self) -> str:
        return f"{self.name}@{self.version}" if self.version else self.name


class Definition(NamedTuple):
    version: str | None
    is_default: bool  # a reference without a version binds to it
    is_strong: bool


@dataclass(frozen=True)
class Linkage:
    soname: str | None = None
    needed: tuple[str, ...] = ()
    rpaths: tuple[str, ...] = ()
    imports: tuple[str, ...] = ()  # every undefined symbol, weak or unused ones too
    versions: Mapping[str, str] = field(default_factory=dict)  # such as GLIBC_2.34: a symbol of it
    is_runpath: bool = False  # unlike an RPATH, a RUNPATH does not serve the needed libraries
    references: tuple[Reference, ...] = ()
    needed_versions: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # by library
    exports: Mapping[str, tuple[Definition, ...]] = field(default_factory=dict, repr=False)
    defined_versions: frozenset[str] = frozenset()
    segments: tuple[Segment, ...] = ()
    is_program: bool = False
    forbids_dlopen: bool = False
    os_abi: int = 0
    static_tls_bytes: int = 0

    def defines(self, reference: Reference) -> bool:
        """A definition without a version satisfies a reference to any version."""
        definitions = self.exports.get(reference.name, ())
        if reference.version is None:
            return any(definition.is_default for definition in definitions)
        return any(definition.version in (reference.version, None) for definition in definitions)


def read_linkage(library: Path) -> Linkage:
    with library.open("rb") as file:
        return linkage_of(Segments(Span.of_file(file)))


def linkage_of(elf: Segments) -> Linkage:
    if not elf.tag(_STRINGS):
        return Linkage(segments=tuple(elf.all), is_program=elf.is_program)
    strings = Strings(elf.at(elf.tag(_STRINGS)).read(0, elf.tag(_STRINGS_SIZE)))

    def tagged(tag: int) -> list[str]:
        return [strings[value] for value in elf.tags.get(tag, ())]

    needs, defined = list(_version_needs(elf, strings)), dict(_version_definitions(elf, strings))
    need_at = {index: (version, library) for index, version, library, _ in needs}
    relocations = {pair for table in _relocation_tables(elf) for pair in table}
    relocated = {symbol for _, symbol in relocations}
    count = max(_hashed_symbols(elf), max(relocated, default=0) + 1)
    symbols = list(records(SYMBOL, elf.at(elf.tag(_SYMBOLS)).read(0, count * SYMBOL.size)))
    indices = (0,) * count
    if address := elf.tag(_VERSION_INDICES):
        indices = elf.at(address).unpack(struct.Struct(f"<{count}H"), 0)

    imports, references = [], []
    versions = {version: "" for _, version, _, _ in needs}
    exports: dict[str, tuple[Definition, ...]] = {}
    kinds: dict[tuple[int, int], tuple[Definition]] = {}  # shared, as there can be 100,000 symbols
    for number, (start, info, _, section, _, _) in enumerate(symbols):
        binding, index = info >> 4, indices[number]
        if not start or binding == _LOCAL:
            continue
        name = strings[start]
        if section:
            if (index, binding) not in kinds:
                kinds[index, binding] = (_definition(index, binding, defined),)
            exports[name] = exports.get(name, ()) + kinds[index, binding]
            continue
        reference = Reference(name, *need_at.get(index & ~_HIDDEN_VERSION, ()))
        imports.append(name)
        if reference.version:
            versions[reference.version] = versions[reference.version] or name
        # The loader looks a symbol up only for a relocation.
        if binding != _WEAK and number in relocated:
            references.append(reference)

    needed_versions: dict[str, list[str]] = {}
    for _, version, library, flags in needs:
        if not flags & _WEAK_VERSION:
            needed_versions.setdefault(library, []).append(version)
    tls, initial_exec = elf.first(THREAD_LOCAL), _INITIAL_EXEC.get(elf.machine)
    is_tls_static = elf.tag(_FLAGS) & _STATIC_TLS and any(
        kind == initial_exec and (not number or symbols[number][3]) for kind, number in relocations
    )
    paths = tagged(_RUNPATH) or tagged(_RPATH)
    return Linkage(
        soname=next(iter(tagged(_SONAME)), None),
        needed=tuple(tagged(_NEEDED)),
        rpaths=tuple(path for text in paths if text for path in text.split(":")),
        imports=tuple(imports),
        versions=versions,
        is_runpath=_RUNPATH in elf.tags,
        references=tuple(references),
        needed_versions={library: tuple(names) for library, names in needed_versions.items()},
        exports=exports,
        defined_versions=frozenset(defined.values()),
        segments=tuple(elf.all),
        is_program=elf.is_program,
        forbids_dlopen=bool(elf.flags_1 & _NO_DLOPEN),
        os_abi=elf.os_abi,
        static_tls_bytes=tls.memory_size if tls and is_tls_static else 0,
    )


def _definition(index: int, binding: int, defined: Mapping[int, str]) -> Definition:
    number = index & ~_HIDDEN_VERSION
    return Definition(
        version=defined.get(number) if number >= _FIRST_NAMED_VERSION else None,
        # glibc gives a reference without a version the oldest one, even where that is hidden.
        is_default=index == number or number <= _FIRST_NAMED_VERSION,
        is_strong=binding == _GLOBAL,
    )


def _relocation_tables(elf: Segments) -> Iterator[Iterator[tuple[int, ...]]]:
    for address, size in _RELOCATION_TABLES:
        if elf.tag(address) and elf.tag(size):
            yield records(_RELOCATION, elf.at(elf.tag(address)).read(0, elf.tag(size)))


def _hashed_symbols(elf: Segments) -> int:
    """Nothing states the number of symbols, but the hash table reaches the last one."""
    if not elf.tag(_GNU_HASH):
        return int(elf.at(elf.tag(_HASH)).unpack(_TWO_WORDS, 0)[1]) if elf.tag(_HASH) else 0
    table = elf.at(elf.tag(_GNU_HASH))
    buckets, first, bloom_words = table.unpack(_GNU_HASH_HEADER, 0)
    start = _GNU_HASH_HEADER.size + 8 * bloom_words
    (last,) = max(records(_WORD, table.read(start, 4 * buckets)), default=(0,))
    if last < first:
        return int(first)
    # The lowest bit marks the end of a bucket's chain.
    while not table.unpack(_WORD, start + 4 * (buckets + last - first))[0] & 1:
        last += 1
    return int(last) + 1


def _version_needs(elf: Segments, strings: Strings) -> Iterator[tuple[int, str, str, int]]:
    """Each one's index, name, library and flags."""
    seen = 0
    for entry, (library, first, _) in _chain(elf, _VERSION_NEEDS, _NEED):
        for _, (flags, index, name, _) in _linked(entry, first, _NEEDED_VERSION):
            if (seen := seen + 1) > _MAX_VERSIONS:
                raise ValueError("its symbol version table is corrupt")
            yield index & ~_HIDDEN_VERSION, strings[name], strings[library], flags


def _version_definitions(elf: Segments, strings: Strings) -> Iterator[tuple[int, str]]:
    for entry, (index, first, _) in _chain(elf, _VERSION_DEFINITIONS, _DEFINITION):
        yield index, strings[entry.unpack(_WORD, first)[0]]


def _chain(
    elf: Segments, tag: int, layout: struct.Struct
) -> Iterator[tuple[Span, tuple[int, ...]]]:
    return _linked(elf.at(elf.tag(tag)), 0, layout) if elf.tag(tag) else iter(())


def _linked(span: Span, at: int, layout: struct.Struct) -> Iterator[tuple[Span, tuple[int, ...]]]:
    """Records whose last field is the distance to the next, each with the bytes from its start."""
    for _ in range(_MAX_VERSIONS):
        fields = span.unpack(layout, at)
        yield span.part(at, span.size - at), fields
        if not fields[-1]:
            return
        at += fields[-1]
    raise ValueError("its symbol version table is corrupt")
