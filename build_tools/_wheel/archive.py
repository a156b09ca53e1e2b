"""Opens a wheel that may be damaged, or far larger than it looks."""

import copy
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from build_tools._util.errors import InputError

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
    RuntimeError,  # encryption, or an unknown compression
)


@contextmanager
def open_wheel(wheel: Path) -> Iterator[zipfile.ZipFile]:
    """Damage that shows inside the block is put down to the wheel too."""
    if not wheel.is_file():
        raise InputError(f"there is no wheel at {wheel}")
    try:
        with zipfile.ZipFile(wheel) as archive:
            _check_members(wheel, archive.infolist())
            yield archive
    except _DAMAGE as error:
        raise InputError(
            f"{wheel} is not a whole wheel: {error}. Fetch or build it again."
        ) from error


def member_chunks(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    """What `archive.open` would give, in half the time: ISA-L inflates instead of zlib."""
    from isal import isal_zlib

    size = checksum = 0
    try:
        for chunk in _inflated(archive, member):
            size, checksum = size + len(chunk), isal_zlib.crc32(chunk, checksum)
            if size > member.file_size:
                break
            yield chunk
    except isal_zlib.error as error:  # type: ignore[misc]  # its stubs call it an instance
        raise zipfile.BadZipFile(f"{member.filename}: {error}") from error
    if (size, checksum) != (member.file_size, member.CRC):
        raise zipfile.BadZipFile(f"{member.filename} has the wrong size or checksum")


def _inflated(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    from isal import isal_zlib

    as_stored = copy.copy(member)
    as_stored.compress_type, as_stored.file_size = zipfile.ZIP_STORED, member.compress_size
    del as_stored.CRC  # which is that of the inflated bytes
    inflater = isal_zlib.decompressobj(-zlib.MAX_WBITS)
    with archive.open(as_stored) as stream:
        while not inflater.eof and (packed := stream.read(_CHUNK)):
            if member.compress_type == zipfile.ZIP_STORED:
                yield packed
                continue
            while chunk := inflater.decompress(packed, 4 * _CHUNK):
                yield chunk
                if inflater.eof:
                    break
                packed = inflater.unconsumed_tail


def _check_members(wheel: Path, members: list[zipfile.ZipInfo]) -> None:
    if len(members) > MAX_MEMBERS or sum(m.file_size for m in members) > MAX_UNPACKED_BYTES:
        raise InputError(
            f"{wheel} unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 30} GiB "
            f"or {MAX_MEMBERS:,} files"
        )
    for member in members:
        path = PurePosixPath(member.filename)
        if path.is_absolute() or ".." in path.parts:
            raise InputError(f"{wheel}: the member {member.filename!r} leaves the wheel")
        # Other methods unpack a whole block at once, whatever size was stated.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError(f"{member.filename} is compressed in a way that installers refuse")
        if member.header_offset < 0 or not member.filename:
            raise ValueError("its directory is garbled")
