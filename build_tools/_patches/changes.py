"""What a patch does to a tree: the files that it writes, with their modes, and those it deletes."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from build_tools._sources.tree import Tree
from build_tools._util.files import File

Changes = Mapping[str, File | None]


def file_in(tree: Tree, path: str) -> File | None:
    return tree.file(path) if path in tree.file_set else None


def changed(tree: Tree, changes: Changes) -> Tree:
    if not changes:
        return tree
    edited = tree.edited({path: content_of(file) for path, file in changes.items()})
    executables = {path for path, file in changes.items() if file and file.executable}
    return replace(edited, executables=tree.executables.difference(changes) | executables)


def write_files(folder: Path, changes: Changes) -> None:
    for path, file in changes.items():
        if file is None:
            (folder / path).unlink(missing_ok=True)
        else:
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(file.content)
            (folder / path).chmod(file.mode)


def content_of(file: File | None) -> bytes | None:
    return file.content if file else None
