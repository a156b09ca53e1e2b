"""Reads a wheel once, from end to end: its hashes, its record, its text files and its binaries."""

import csv
import email
import functools
import hashlib
import io
import itertools
import re
import tempfile
import zipfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from email.message import Message
from pathlib import Path
from typing import IO

from build_tools._binaries.elf import MAGIC, Span, UnsupportedError
from build_tools._binaries.kernels import Expansion
from build_tools._binaries.linkage import Linkage
from build_tools._selftest.record import Record, parse_record
from build_tools._util import InputError, log
from build_tools._util.files import is_executable
from build_tools._wheel.archive import Archive, open_wheel, record_hash
from build_tools._wheel.binary import Binary, host_of, read_binary

SCRIPT_ENDINGS = (".py", ".pth", ".sh", ".bash")
_READERS, _SMALL = 2, 1 << 20  # a thread does not pay for a small member
_HASHED_AT_ONCE = 8 << 20
# The files that are kept in memory, by ending: the most bytes for one of them, and for all.
_KEPT = {
    (".dist-info/RECORD", ".dist-info/METADATA", ".dist-info/WHEEL"): (32 << 20, 128 << 20),
    (".csv",): (32 << 20, 128 << 20),
    SCRIPT_ENDINGS: (4 << 20, 512 << 20),
}
_LARGEST_RECORD = 64 << 20
# The wheel format allows sha256 or better.
_OTHER_HASHES = {"sha384", "sha512", "sha3_256", "sha3_384", "sha3_512", "blake2b", "blake2s"}
_MODULE_NAME = re.compile(r"\.(abi3|cpython-[^./]+-linux-[^./]+)\.so$")


@dataclass(frozen=True)
class Member:
    size: int
    stored_size: int
    executable: bool
    hashes: list[str]  # as RECORD writes them: SHA-256, then any other kind that RECORD uses


@dataclass
class Contents:
    path: Path
    is_wheel: bool
    sha256: str = ""  # of the whole file, if that was asked for
    record: Record | None = None  # only wheels that kernel-wheels built have one
    members: dict[str, Member] = field(default_factory=dict)
    texts: dict[str, bytes] = field(default_factory=dict)
    binaries: list[Binary] = field(default_factory=list)
    damaged: dict[str, str] = field(default_factory=dict)  # the reason, by member

    def info(self, name: str) -> bytes | None:
        """A file in the wheel's own `.dist-info` folder."""
        return next((text for path, text in self.texts.items() if _is_info(path, name)), None)

    def headers(self, name: str) -> Message:
        """METADATA or WHEEL, parsed as pip parses them."""
        return email.message_from_bytes(self.info(name) or b"")

    @functools.cached_property
    def listed_files(self) -> dict[str, list[str]] | str:
        """The hash and size in RECORD, by path; or why RECORD cannot be read."""
        try:
            text = io.StringIO((self.info("RECORD") or b"").decode(), newline="")
            return {row[0]: row[1:] for row in csv.reader(text) if row}
        except (csv.Error, UnicodeDecodeError) as error:
            return str(error)


def read_contents(path: Path, *, with_sha256: bool = False, keep: str = "") -> Contents:
    """`path` is a wheel or a single library. `keep` names one more `.dist-info` file to keep."""
    if not path.is_file():
        raise InputError(f"there is no file at {path}")
    with path.open("rb") as file:
        if file.read(len(MAGIC)) == MAGIC:
            return _read_library(path, file)
        with open_wheel(path, file) as archive:
            contents = Contents(path, True, archive.sha256() if with_sha256 else "")
            _read_members(archive, contents, _members_to_keep(archive, keep))
    return contents


def _is_info(path: str, name: str) -> bool:
    return path.endswith(f".dist-info/{name}") and path.count("/") == 1


def _members_to_keep(archive: Archive, keep: str) -> list[zipfile.ZipInfo]:
    members = archive.infolist()
    kept = [m for m in members if keep and _is_info(m.filename, keep)]
    if name := archive.record_name():
        kept.append(archive.getinfo(name))
        if kept[-1].file_size > _LARGEST_RECORD:
            raise ValueError(f"{name} is larger than {_LARGEST_RECORD >> 20} MiB")
    for endings, (largest, room) in _KEPT.items():
        for member in (member for member in members if member.filename.endswith(endings)):
            if member.file_size > min(largest, room):
                log.debug("not reading %s as text, because it is too large", member.filename)
                continue
            kept.append(member)
            room -= member.file_size
    return kept


def _read_members(archive: Archive, contents: Contents, kept: list[zipfile.ZipInfo]) -> None:
    # Text comes first, because RECORD says which kind of hash each other file needs.
    texts = {member: b"".join(archive.chunks(member)) for member in kept}
    contents.texts = {member.filename: text for member, text in texts.items()}
    if name := archive.record_name():
        contents.record = parse_record(contents.texts[name])
    listed = contents.listed_files if isinstance(contents.listed_files, dict) else {}
    expansion = Expansion()

    def read(member: zipfile.ZipInfo) -> tuple[list[str], Binary | str | None]:
        listed_kind = "".join(listed.get(member.filename, ())).partition("=")[0]
        kinds = ["sha256", *_OTHER_HASHES & {listed_kind}]
        chunks = [texts[member]] if member in texts else archive.chunks(member)
        return _read_member(member.filename, chunks, kinds, expansion)

    members = [member for member in archive.infolist() if not member.is_dir()]
    large = sorted((m for m in members if m.file_size > _SMALL), key=lambda m: -m.file_size)
    readers = ThreadPoolExecutor(_READERS)
    try:
        pending = {member: readers.submit(read, member) for member in large}
        for member in members:
            name, executable = member.filename, is_executable(member.external_attr >> 16)
            hashes, found = pending[member].result() if member in pending else read(member)
            if name in contents.members:
                if contents.members[name].hashes != hashes:
                    contents.damaged[name] = "the wheel has two different files of that name"
                continue
            contents.members[name] = Member(
                member.file_size, member.compress_size, executable, hashes
            )
            if isinstance(found, Binary):
                contents.binaries.append(found)
            elif found:
                contents.damaged[name] = found
    finally:
        readers.shutdown(cancel_futures=True)


def _read_library(path: Path, file: IO[bytes]) -> Contents:
    try:
        binary = read_binary(path.name, Span.of_file(file), Expansion())
    except ValueError as error:
        raise InputError(f"{path} cannot be audited: {error}") from error
    if binary is None:
        raise InputError(f"{path} is an ELF file, but neither a shared library nor a code object")
    if binary.has_damaged_sections:
        raise InputError(f"{path} cannot be audited: {binary.unread}")
    return Contents(path, is_wheel=False, binaries=[binary])


def _read_member(
    name: str, content: Iterable[bytes], kinds: list[str], expansion: Expansion
) -> tuple[list[str], Binary | str | None]:
    """Its hashes, and if it is a binary, what is in it or why it cannot be read."""
    chunks = iter(content)
    first = next(chunks, b"")
    if not first.startswith(MAGIC):
        # Such as a Git LFS pointer, or a symbolic link that was packed as text.
        is_module = _MODULE_NAME.search(name)
        why = "it is named as an extension module, but is not a library" if is_module else None
        return _hashes(itertools.chain([first], chunks), kinds), why
    # A library can be too large to keep in memory, so it is read from a temporary file.
    with tempfile.TemporaryFile() as copy, ThreadPoolExecutor(1) as helper:
        writing = helper.submit(copy.write, first)
        for chunk in chunks:
            writing.result()
            writing = helper.submit(copy.write, chunk)
        writing.result()
        copy.seek(0)
        span = Span.of_file(copy)
        hashing = helper.submit(_hashes, iter(lambda: copy.read(_HASHED_AT_ONCE), b""), kinds)
        try:
            found: Binary | str | None = read_binary(name, span, expansion)
        except UnsupportedError as error:
            found = Binary(name, span.size, host_of(span), Linkage(), {}, str(error))
        except ValueError as error:
            found = str(error)
        return hashing.result(), found


def _hashes(chunks: Iterable[bytes], kinds: list[str]) -> list[str]:
    digests = [hashlib.new(kind) for kind in kinds]
    for chunk in chunks:
        for digest in digests:
            digest.update(chunk)
    return [record_hash(digest.name, digest.digest()) for digest in digests]
