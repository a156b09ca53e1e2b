"""Reads a wheel once, from end to end: its hashes, its small text files and its binaries."""

import functools
import hashlib
import itertools
import json
import re
import tempfile
import zipfile
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from build_tools._binaries.elf import MAGIC, Span, UnsupportedError
from build_tools._binaries.kernels import Expansion
from build_tools._binaries.linkage import Linkage
from build_tools._selftest.installed import RECORD_FILE
from build_tools._util.errors import InputError
from build_tools._wheel.archive import member_chunks, open_wheel
from build_tools._wheel.binary import Binary, host_of, read_binary

_READERS, _SMALL = 2, 1 << 20  # a thread does not pay for a small member
_HASHED_AT_ONCE = 8 << 20
_TEXT_ENDINGS = (
    ".dist-info/METADATA",
    ".dist-info/RECORD",
    ".dist-info/WHEEL",
    ".csv",
    f"/{RECORD_FILE}",
)
_MODULE_NAME = re.compile(r"\.(abi3|cpython-[^./]+-linux-[^./]+)\.so$")
_LARGEST_TEXT, _MOST_TEXT = 32 << 20, 128 << 20


@dataclass(frozen=True)
class Member:
    size: int
    stored_size: int
    sha256: bytes


@dataclass(frozen=True)
class Contents:
    path: Path
    is_wheel: bool
    members: dict[str, Member] = field(default_factory=dict)
    texts: dict[str, bytes] = field(default_factory=dict)
    binaries: list[Binary] = field(default_factory=list)
    damaged: dict[str, str] = field(default_factory=dict)  # why, by member

    def info(self, name: str) -> bytes | None:
        """A file of the wheel's own `.dist-info`."""
        own = (p for p in self.texts if p.endswith(f".dist-info/{name}") and p.count("/") == 1)
        return next((self.texts[path] for path in own), None)

    @property
    def record(self) -> Mapping[str, Any] | None:
        """That of a wheel that kernel-wheels built."""
        texts = [text for path, text in self.texts.items() if path.endswith(f"/{RECORD_FILE}")]
        try:
            record = json.loads(texts[0]) if len(texts) == 1 else None
        except (ValueError, RecursionError):
            return None
        return record if isinstance(record, dict) else None


def read_contents(path: Path) -> Contents:
    if not path.is_file():
        raise InputError(f"there is no file at {path}")
    with path.open("rb") as file:
        if file.read(len(MAGIC)) == MAGIC:
            return _read_library(path, file)
    contents, expansion = Contents(path, is_wheel=True), Expansion()
    with open_wheel(path) as archive, ThreadPoolExecutor(_READERS) as readers:
        members = [member for member in archive.infolist() if not member.is_dir()]
        read = functools.partial(_read_member, archive, expansion)
        large = sorted((m for m in members if m.file_size > _SMALL), key=lambda m: -m.file_size)
        pending = {member: readers.submit(read, member) for member in large}
        room = _MOST_TEXT
        try:
            for member in members:
                name = member.filename
                if name.endswith(_TEXT_ENDINGS) and member.file_size <= min(room, _LARGEST_TEXT):
                    contents.texts[name] = b"".join(member_chunks(archive, member))
                    room -= member.file_size
                sha256, found = pending[member].result() if member in pending else read(member)
                if name in contents.members:
                    if contents.members[name].sha256 != sha256:
                        contents.damaged[name] = "the wheel has two different files of that name"
                    continue
                contents.members[name] = Member(member.file_size, member.compress_size, sha256)
                if isinstance(found, Binary):
                    contents.binaries.append(found)
                elif found:
                    contents.damaged[name] = found
        finally:
            readers.shutdown(cancel_futures=True)
    return contents


def _read_library(path: Path, file: IO[bytes]) -> Contents:
    try:
        binary = read_binary(path.name, Span.of_file(file), Expansion())
    except ValueError as error:
        raise InputError(f"{path} cannot be audited: {error}") from error
    if binary is None:
        raise InputError(f"{path} is an ELF file, but neither a shared library nor AMD GPU code")
    if binary.has_damaged_sections:
        raise InputError(f"{path} cannot be audited: {binary.unread}")
    return Contents(path, is_wheel=False, binaries=[binary])


def _read_member(
    archive: zipfile.ZipFile, expansion: Expansion, member: zipfile.ZipInfo
) -> tuple[bytes, Binary | str | None]:
    """Its hash, and if it is a binary, what it holds or why it cannot be read."""
    chunks = member_chunks(archive, member)
    first = next(chunks, b"")
    if not first.startswith(MAGIC):
        # Such as a Git LFS pointer, or a link that was packed as text.
        is_module = _MODULE_NAME.search(member.filename)
        why = "it is named as an extension module, but is not a library" if is_module else None
        return _sha256(itertools.chain([first], chunks)), why
    # A library can be larger than memory should be, so it is read from a scratch file.
    with tempfile.TemporaryFile() as copy, ThreadPoolExecutor(1) as helper:
        writing = helper.submit(copy.write, first)
        for chunk in chunks:
            writing.result()
            writing = helper.submit(copy.write, chunk)
        writing.result()
        copy.seek(0)
        span = Span.of_file(copy)
        hashing = helper.submit(_sha256, iter(lambda: copy.read(_HASHED_AT_ONCE), b""))
        try:
            found: Binary | str | None = read_binary(member.filename, span, expansion)
        except UnsupportedError as error:
            found = Binary(member.filename, span.size, host_of(span), Linkage(), {}, str(error))
        except ValueError as error:
            found = str(error)
        return hashing.result(), found


def _sha256(chunks: Iterable[bytes]) -> bytes:
    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(chunk)
    return digest.digest()
