"""Reads a wheel once, from end to end: its hashes, its small text files and its binaries."""

import hashlib
import json
import tempfile
import zipfile
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from build_tools._binaries.elf import MAGIC, Span
from build_tools._binaries.kernels import Expansion
from build_tools._binaries.library import Binary, read_binary
from build_tools._errors import InputError
from build_tools._selftest.installed import RECORD_FILE
from build_tools._zip import open_wheel

_CHUNK = 4 << 20
_TEXT_ENDINGS = (
    ".dist-info/METADATA",
    ".dist-info/RECORD",
    ".dist-info/WHEEL",
    ".csv",
    f"/{RECORD_FILE}",
)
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
    with open_wheel(path) as archive, ThreadPoolExecutor(1) as helper:
        members = [member for member in archive.infolist() if not member.is_dir()]
        room = _MOST_TEXT
        for member in members:
            name = member.filename
            if name in contents.members:
                contents.damaged[name] = "the wheel has two files of that name"
            if name.endswith(_TEXT_ENDINGS) and member.file_size <= min(room, _LARGEST_TEXT):
                contents.texts[name], room = archive.read(member), room - member.file_size
            with archive.open(member) as stream:
                _read_member(contents, member, stream, helper, expansion)
    return contents


def _read_library(path: Path, file: IO[bytes]) -> Contents:
    try:
        binary = read_binary(path.name, Span.of_file(file), Expansion())
    except ValueError as error:
        raise InputError(f"{path} cannot be audited: {error}") from error
    if binary is None:
        raise InputError(f"{path} is an ELF file, but neither a shared library nor AMD GPU code")
    return Contents(path, is_wheel=False, binaries=[binary])


def _read_member(
    contents: Contents,
    member: zipfile.ZipInfo,
    stream: IO[bytes],
    helper: ThreadPoolExecutor,
    expansion: Expansion,
) -> None:
    chunk, digest = stream.read(_CHUNK), hashlib.sha256()
    if not chunk.startswith(MAGIC):
        while chunk:
            digest.update(chunk)
            chunk = stream.read(_CHUNK)
    else:
        # A library can be larger than memory should be, so it is read from a scratch file.
        with tempfile.TemporaryFile(buffering=0) as copy:

            def keep(piece: bytes) -> None:
                digest.update(piece)
                copy.write(piece)

            while chunk:
                keeping: Future[None] = helper.submit(keep, chunk)
                chunk = stream.read(_CHUNK)
                keeping.result()
            try:
                binary = read_binary(member.filename, Span.of_file(copy), expansion)
                contents.binaries.extend([binary] if binary else [])
            except ValueError as error:
                contents.damaged[member.filename] = str(error)
    contents.members[member.filename] = Member(
        member.file_size, member.compress_size, digest.digest()
    )
