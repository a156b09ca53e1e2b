"""Makes a folder contain exactly the given files, and writes only those that differ."""

import os
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from build_tools._sources.tree import Tree
from build_tools._util.files import File, file_sha256, is_executable, sha256

# 1980-01-01, the earliest time that a zip file can store.
EPOCH = 315532800


@dataclass(frozen=True)
class Link:
    target: str


@dataclass(frozen=True)
class Source:
    """A tree's file, read only if it must be written.

    It is dated `EPOCH`, because compilers read a source's time: for `__TIMESTAMP__`, and gcc also
    to decide whether two headers with `#pragma once` are the same.
    """

    tree: Tree
    path: str


Entry = bytes | File | Source | Link


def tree_entries(tree: Tree, prefix: str) -> dict[str, Entry]:
    files = {f"{prefix}/{path}": Source(tree, path) for path in tree.files}
    return {**files, **{f"{prefix}/{path}": Link(to) for path, to in tree.links.items()}}


def entry_digest(entry: bytes | File | Source) -> str:
    if isinstance(entry, Source):
        return entry.tree.digest(entry.path)
    return sha256(entry.content if isinstance(entry, File) else entry)


def sync(folder: Path, entries: Mapping[str, Entry]) -> list[str]:
    """Returns the names that were written or removed."""
    folder.mkdir(parents=True, exist_ok=True)
    removed = list(_remove_unwanted(folder, "", entries))
    written = [name for name, entry in entries.items() if not _is_current(folder / name, entry)]
    for name in written:
        path, entry = folder / name, entries[name]
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        if isinstance(entry, Link):
            path.symlink_to(entry.target)
            continue
        file = entry.tree.file(entry.path) if isinstance(entry, Source) else entry
        file = file if isinstance(file, File) else File(file)
        path.write_bytes(file.content)
        path.chmod(file.mode)
        if isinstance(entry, Source):
            os.utime(path, (EPOCH, EPOCH))
    return [*removed, *written]


def _is_current(path: Path, entry: Entry) -> bool:
    if isinstance(entry, Link):
        return path.is_symlink()  # one with another target was already removed
    if not path.is_file() or not os.access(path, os.R_OK):
        return False
    status, executable = path.stat(), isinstance(entry, File) and entry.executable
    if isinstance(entry, Source):
        executable = entry.path in entry.tree.executables
        if status.st_mtime != EPOCH:
            return False
    return is_executable(status.st_mode) == executable and file_sha256(path) == entry_digest(entry)


def _remove_unwanted(folder: Path, prefix: str, entries: Mapping[str, Entry]) -> Iterator[str]:
    with os.scandir(folder) as listing:
        found = list(listing)
    for item in found:
        path, name = Path(item), prefix + item.name
        wanted = entries.get(name)
        if item.is_symlink():
            if wanted != Link(str(path.readlink())):
                path.unlink()
                yield name
        elif not item.is_dir():
            if wanted is None or isinstance(wanted, Link):
                path.unlink()
                yield name
        elif wanted is not None:
            shutil.rmtree(path)
        else:
            yield from _remove_unwanted(path, f"{name}/", entries)
            if not any(path.iterdir()):
                path.rmdir()
