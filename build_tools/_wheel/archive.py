"""Opens a wheel that may be damaged, or far larger than it looks.

Every command reads wheels through this module. `smoke` must run without the tool's dependencies,
so only `Archive.chunks` may use one.
"""

import base64
import copy
import hashlib
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO

from build_tools._selftest.record import RECORD_FILE, RecordError
from build_tools._util import InputError

MAX_UNPACKED_BYTES = 8 << 30
MAX_MEMBERS = 200_000
_CHUNK = 1 << 20
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    struct.error,
    EOFError,
    OverflowError,
    ValueError,
    RuntimeError,  # encryption, or an unknown compression method
)


class Archive(zipfile.ZipFile):
    """Use it inside `reporting_damage`, or open it with `open_wheel`."""

    def __init__(self, wheel: Path, file: IO[bytes] | None = None) -> None:
        if not wheel.is_file():
            raise InputError(f"there is no wheel at {wheel}")
        super().__init__(file or wheel)
        _check_members(wheel, self.infolist())

    def sha256(self) -> str:
        """Of the whole file. Do not call it while another thread reads a member."""
        assert self.fp
        digest = hashlib.sha256()
        self.fp.seek(0)
        while chunk := self.fp.read(_CHUNK):
            digest.update(chunk)
        return digest.hexdigest()

    def record_name(self) -> str | None:
        """None if kernel-wheels did not build this wheel."""
        names = {name for name in self.namelist() if name.endswith(f"/{RECORD_FILE}")}
        return names.pop() if len(names) == 1 else None

    def chunks(self, member: zipfile.ZipInfo) -> Iterator[bytes]:
        """The same bytes as `open` gives, in half the time: ISA-L inflates them, not zlib."""
        from isal import isal_zlib

        size = checksum = 0
        try:
            for chunk in self._inflated(member):
                size, checksum = size + len(chunk), isal_zlib.crc32(chunk, checksum)
                if size > member.file_size:
                    break
                yield chunk
        except isal_zlib.error as error:  # type: ignore[misc]  # its stubs call it an instance
            raise zipfile.BadZipFile(f"{member.filename}: {error}") from error
        if (size, checksum) != (member.file_size, member.CRC):
            raise zipfile.BadZipFile(f"{member.filename} has the wrong size or checksum")

    def _inflated(self, member: zipfile.ZipInfo) -> Iterator[bytes]:
        from isal import isal_zlib

        as_stored = copy.copy(member)
        as_stored.compress_type, as_stored.file_size = zipfile.ZIP_STORED, member.compress_size
        del as_stored.CRC  # it is the checksum of the inflated bytes
        inflater = isal_zlib.decompressobj(-zlib.MAX_WBITS)
        with self.open(as_stored) as stream:
            while not inflater.eof and (packed := stream.read(_CHUNK)):
                if member.compress_type == zipfile.ZIP_STORED:
                    yield packed
                    continue
                while chunk := inflater.decompress(packed, 4 * _CHUNK):
                    yield chunk
                    if inflater.eof:
                        break
                    packed = inflater.unconsumed_tail


@contextmanager
def open_wheel(wheel: Path, file: IO[bytes] | None = None) -> Iterator[Archive]:
    with reporting_damage(wheel), Archive(wheel, file) as archive:
        yield archive


@contextmanager
def reporting_damage(wheel: Path) -> Iterator[None]:
    """Turns the errors that a damaged zip file or record causes into one clear message."""
    try:
        yield
    except RecordError as error:
        raise InputError(f"{wheel}: {error}") from error
    except _DAMAGE as error:
        raise InputError(
            f"{wheel} is damaged or is not a wheel: {error}. Download or build it again."
        ) from error


def record_hash(kind: str, digest: bytes) -> str:
    """A hash as `.dist-info/RECORD` writes it."""
    return f"{kind}={base64.urlsafe_b64encode(digest).rstrip(b'=').decode()}"


def _check_members(wheel: Path, members: list[zipfile.ZipInfo]) -> None:
    if len(members) > MAX_MEMBERS or sum(m.file_size for m in members) > MAX_UNPACKED_BYTES:
        raise InputError(
            f"{wheel} unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 30} GiB "
            f"or {MAX_MEMBERS:,} files"
        )
    for member in members:
        path = PurePosixPath(member.filename)
        if path.is_absolute() or ".." in path.parts:
            raise InputError(f"{wheel}: the path {member.filename!r} points outside the wheel")
        # Other methods unpack a whole block at once, whatever size the zip file states.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError(f"{member.filename} uses a compression method that installers refuse")
        if member.header_offset < 0 or not member.filename:
            raise ValueError("its list of files is corrupt")
