"""Unpacks an sdist, a wheel, or another tar or zip archive."""

import gzip
import lzma
import os
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from build_tools._sources.store import TreeWriter
from build_tools._sources.tree import Budget
from build_tools._util import InputError

_DAMAGE = (
    tarfile.TarError,
    zipfile.BadZipFile,
    gzip.BadGzipFile,
    lzma.LZMAError,
    zlib.error,
    EOFError,
    KeyError,  # a hard link to a member that is not there
    NotImplementedError,  # an unknown zip compression
)
_MAX_LINK = 4096


def unpack(archive: Path, writer: TreeWriter, origin: str, has_top: bool = True) -> None:
    """With `has_top`, everything is in one folder, which is the fork's root. An sdist is so."""
    with _readable(origin):
        (_unpack_zip if _is_zip(archive) else _unpack_tar)(archive, writer, origin, has_top)


def has_top_folder(archive: Path, origin: str) -> bool:
    with _readable(origin):
        if _is_zip(archive):
            with zipfile.ZipFile(archive) as opened:
                names = [member.filename for member in opened.infolist() if not member.is_dir()]
        else:
            with tarfile.open(archive) as tar:
                budget, names = Budget(origin), []
                for member in tar:
                    budget.spend(member.size)
                    names += [] if member.isdir() else [member.name]
    tops = {PurePosixPath(name).parent.parts[:1] for name in names}
    return len(tops) == 1 and () not in tops


@contextmanager
def _readable(origin: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise InputError(f"{origin} is not a complete tar or zip archive: {error}") from error


def _is_zip(archive: Path) -> bool:
    with archive.open("rb") as file:
        return file.read(2) == b"PK"


def _path_in_fork(name: str, writer: TreeWriter, has_top: bool) -> str:
    return "/".join(writer.checked(name).parts[1 if has_top else 0 :])


def _unpack_tar(archive: Path, writer: TreeWriter, origin: str, has_top: bool) -> None:
    with tarfile.open(archive) as tar:
        for member in tar:
            writer.budget.spend(member.size)
            path = _path_in_fork(member.name, writer, has_top)
            if member.isdir() or not path or not writer.takes(path):
                continue
            if member.issym():
                writer.add_link(path, member.linkname)
                continue
            if member.islnk():
                writer.checked(member.linkname)
                member = tar.getmember(member.linkname)
                writer.budget.spend(member.size)
            content = tar.extractfile(member) if member.isfile() else None
            if content is None:
                raise InputError(f"{origin}: {path} is neither a file, a folder nor a link")
            writer.add_file(path, content, bool(member.mode & stat.S_IXUSR))


def _unpack_zip(archive: Path, writer: TreeWriter, origin: str, has_top: bool) -> None:
    with zipfile.ZipFile(archive) as opened:
        members = opened.infolist()
        for member in members:
            writer.budget.spend(member.file_size)
        is_wheel = any(m.filename.partition("/")[0].endswith(".dist-info") for m in members)
        for member in members:
            path = _path_in_fork(member.filename, writer, has_top and not is_wheel)
            if member.is_dir() or not path or not writer.takes(path):
                continue
            if member.flag_bits & 1:
                raise InputError(f"{origin}: {path} is encrypted")
            mode = member.external_attr >> 16
            with opened.open(member) as content:
                if stat.S_ISLNK(mode):
                    writer.add_link(path, os.fsdecode(content.read(_MAX_LINK)))
                else:
                    writer.add_file(path, content, bool(mode & stat.S_IXUSR))
