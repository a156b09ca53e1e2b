"""Checksums of a cache entry's files, so that a damaged entry is never used."""

import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from build_tools._util.cache import COMPLETE, Cache
from build_tools._util.files import (
    file_sha256,
    is_executable,
    read_checked_json,
    write_checked_json,
)

_CHECKSUMS = "checksums.json"
_EXECUTABLE = "+x"


def checked_folder(
    cache: Cache, kind: str, name: str, fill: Callable[[Path], None], known: Mapping[str, str] = {}
) -> tuple[Path, dict[str, str]]:
    """`Cache.folder`, filled again if it is damaged. Also gives the SHA-256 of each file.

    `known` has the SHA-256 of files that `fill` writes and that the caller has hashed already.
    """

    def fill_and_record(folder: Path) -> None:
        fill(folder)
        hashes = {p: known.get(p) or checksum(entry) for p, entry in walk(folder, _is_content)}
        write_checked_json(folder / _CHECKSUMS, hashes)

    found = intact_checksums(cache, kind, name)
    folder = cache.folder(kind, name, fill_and_record)
    found = found or read_checked_json(folder / _CHECKSUMS)
    return folder, {path: text.removesuffix(_EXECUTABLE) for path, text in found.items()}


def intact_checksums(cache: Cache, kind: str, name: str) -> dict[str, str] | None:
    """None if `checked_folder` has not made the entry. A damaged one is removed."""
    if not cache.has(kind, name):
        return None
    if found := _verified(cache.root / kind / name):
        return found
    with cache.locked(kind, name) as folder:
        if found := _verified(folder):  # another run has just made it again
            return found
        cache.reporter.warn(f"the cache entry {folder} is damaged, so it is made again")
        (folder / COMPLETE).unlink(missing_ok=True)
        shutil.rmtree(folder, ignore_errors=True)
    return None


def checksums(folder: Path, takes: Callable[[str], bool]) -> dict[str, str]:
    """The checksum of each file, by path. `takes` chooses among the names directly in `folder`."""
    return {path: checksum(entry) for path, entry in walk(folder, takes)}


def _verified(folder: Path) -> dict[str, str] | None:
    try:
        found = checksums(folder, _is_content)
    except OSError:
        return None
    return found if found == read_checked_json(folder / _CHECKSUMS) else None


def _is_content(name: str) -> bool:
    return name not in (_CHECKSUMS, COMPLETE)


def checksum(entry: os.DirEntry[str]) -> str:
    if entry.is_symlink():
        return f"-> {Path(entry).readlink()}"
    if not entry.is_file():
        return "not a file"
    return file_sha256(entry) + (_EXECUTABLE if is_executable(entry.stat().st_mode) else "")


def walk(
    folder: Path, takes: Callable[[str], bool], prefix: str = ""
) -> Iterator[tuple[str, os.DirEntry[str]]]:
    with os.scandir(folder) as listing:
        entries = [entry for entry in listing if prefix or takes(entry.name)]
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            yield from walk(Path(entry), takes, f"{prefix}{entry.name}/")
        else:
            yield prefix + entry.name, entry
