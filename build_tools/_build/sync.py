"""Makes a folder hold exactly the given files, touching only those that differ.

Untouched files keep their times, which is what lets Ninja resume and rebuild little.
"""

import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from build_tools._sources.tree import Tree


@dataclass(frozen=True)
class Link:
    target: str


Entry = bytes | Path | Link


def tree_entries(tree: Tree, prefix: str) -> dict[str, Entry]:
    files = {f"{prefix}/{path}": tree.edits.get(path, tree.root / path) for path in tree.files}
    return {**files, **{f"{prefix}/{path}": Link(to) for path, to in tree.links.items()}}


def folder_entries(folder: Path, prefix: str) -> dict[str, Entry]:
    paths = (p for p in folder.rglob("*") if p.is_file() and "__pycache__" not in p.parts)
    return {f"{prefix}/{path.relative_to(folder)}": path for path in paths}


def sync(folder: Path, entries: Mapping[str, Entry]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    _remove_strays(folder, "", entries)
    for name, entry in entries.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(entry, Link):
            if not path.is_symlink():
                path.symlink_to(entry.target)
        else:
            write_if_changed(path, entry.read_bytes() if isinstance(entry, Path) else entry)


def write_if_changed(path: Path, content: bytes) -> None:
    if not path.exists() or path.stat().st_size != len(content) or path.read_bytes() != content:
        path.write_bytes(content)


def _remove_strays(folder: Path, prefix: str, entries: Mapping[str, Entry]) -> None:
    with os.scandir(folder) as listing:
        found = list(listing)
    for item in found:
        path, wanted = Path(item), entries.get(prefix + item.name)
        if item.is_symlink():
            if wanted != Link(str(path.readlink())):
                path.unlink()
        elif not item.is_dir():
            if wanted is None or isinstance(wanted, Link):
                path.unlink()
        elif wanted is not None:
            shutil.rmtree(path)
        else:
            _remove_strays(path, f"{prefix}{item.name}/", entries)
            if not any(path.iterdir()):
                path.rmdir()
