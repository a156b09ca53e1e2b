"""Unpacks an sdist or a wheel."""

import gzip
import lzma
import os
import stat
import tarfile
import zipfile
import zlib
from pathlib import Path

from build_tools._sources.store import TreeWriter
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


def unpack(archive: Path, writer: TreeWriter, origin: str) -> None:
    with archive.open("rb") as file:
        is_zip = file.read(2) == b"PK"
    try:
        (_unpack_zip if is_zip else _unpack_tar)(archive, writer, origin)
    except _DAMAGE as error:
        raise InputError(f"{origin} is not a complete tar or zip archive: {error}") from error


def _below_top(name: str, writer: TreeWriter) -> str:
    """An sdist keeps everything in one folder, which is the fork's root."""
    return "/".join(writer.checked(name).parts[1:])


def _unpack_tar(archive: Path, writer: TreeWriter, origin: str) -> None:
    with tarfile.open(archive) as tar:
        for member in tar:
            writer.budget.spend(member.size)
            path = _below_top(member.name, writer)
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


def _unpack_zip(archive: Path, writer: TreeWriter, origin: str) -> None:
    with zipfile.ZipFile(archive) as opened:
        members = opened.infolist()
        for member in members:
            writer.budget.spend(member.file_size)
        is_wheel = any(m.filename.partition("/")[0].endswith(".dist-info") for m in members)
        for member in members:
            name = member.filename
            path = str(writer.checked(name)) if is_wheel else _below_top(name, writer)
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
