"""Atomic file writes, and content hashes."""

import hashlib
import io
import json
import os
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from build_tools._util.errors import InputError

# How Python represents the bytes of a file's name that are not UTF-8.
_ESCAPED_BYTES = {0xDC00 + byte: byte for byte in range(0x80, 0x100)}


@dataclass(frozen=True)
class File:
    """A file's content and mode. As in git, a mode only says whether the file is executable."""

    content: bytes
    executable: bool = False

    @property
    def mode(self) -> int:
        return 0o755 if self.executable else 0o644


def utf8_name(name: str) -> str:
    """Zip and TOML files allow only UTF-8, so the other bytes of a name are read as Latin-1."""
    return name.translate(_ESCAPED_BYTES)


def is_executable(mode: int) -> bool:
    return bool(mode & stat.S_IXUSR)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary file that replaces `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield scratch
        with scratch.open("rb") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_whole(path: Path, data: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(data)


def write_checked_json(path: Path, value: object) -> None:
    """The first line is the checksum of the rest, so that a reader can detect damage."""
    text = json.dumps(value).encode()
    path.write_bytes(sha256(text).encode() + b"\n" + text)


def read_checked_json(path: Path) -> Any:
    """None if the file is missing or damaged."""
    try:
        checksum, _, text = path.read_bytes().partition(b"\n")
    except OSError:
        return None
    return json.loads(text) if checksum == sha256(text).encode() else None


def require_writable(folder: Path, purpose: str) -> Path:
    """Returns the folder, or the nearest one above it that exists."""
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"cannot put {purpose} in {folder}: {existing} is not a writable folder")
    return existing


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def file_sha256(path: os.PathLike[str]) -> str:
    digest = hashlib.sha256()
    with io.FileIO(path) as file:
        while chunk := file.read(1 << 16):
            digest.update(chunk)
    return digest.hexdigest()


def fingerprint(*values: object) -> str:
    """A short, stable name for JSON-like values."""
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()[:20]
