"""Opens a wheel that may be damaged, or far larger than it looks."""

import lzma
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from build_tools._errors import InputError

MAX_UNPACKED_BYTES = 8 << 30
MAX_MEMBERS = 200_000
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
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
