"""A source that is a folder on this machine. It is read where it lies."""

import hashlib
import os
import shlex
from collections.abc import Iterator
from pathlib import Path

from build_tools._errors import InputError
from build_tools._files import file_sha256
from build_tools._git import try_git
from build_tools._sources.git_tree import submodule_settings
from build_tools._sources.tree import Budget, Selection, Tree, check_links

WORK_FOLDER = ".kernel-wheels"

# What git, Python and our own builds leave behind must not move the folder's hash.
_SKIPPED_NAMES = {".git", "__pycache__", "kernel.lock", ".DS_Store", WORK_FOLDER}
_SKIPPED_ENDINGS = (".whl", ".partial")
_SKIPPED_FOLDER_MARKS = ("CACHEDIR.TAG", "pyvenv.cfg")


def scan(root: Path, selection: Selection) -> Tree:
    """The folder's files, pinned by a hash of their names and contents."""
    files, links = [], {}
    budget = Budget(str(root))
    for path, entry in _walk(root, "", selection):
        budget.spend(entry.stat(follow_symlinks=False).st_size)
        if entry.is_symlink():
            links[path] = str(Path(entry).readlink())
        else:
            files.append(path)
    check_links(root, links, str(root))
    digest = hashlib.sha256()
    for path in sorted([*files, *links]):
        content = f"-> {links[path]}" if path in links else file_sha256(root / path)
        digest.update(os.fsencode(f"{path}\0{content}\0"))
    return Tree(root, tuple(sorted(files)), links, {"tree_sha256": digest.hexdigest()})


def _walk(
    folder: Path, prefix: str, selection: Selection
) -> Iterator[tuple[str, os.DirEntry[str]]]:
    with os.scandir(folder) as listing:
        entries = list(listing)
    for entry in entries:
        path = prefix + entry.name
        if entry.name in _SKIPPED_NAMES or entry.name.endswith(_SKIPPED_ENDINGS):
            continue
        if entry.is_dir(follow_symlinks=False):
            marked = any(Path(entry, mark).exists() for mark in _SKIPPED_FOLDER_MARKS)
            if selection.enters(path) and not marked:
                yield from _walk(Path(entry), path + "/", selection)
        elif (entry.is_symlink() or entry.is_file()) and selection.takes(path):
            yield path, entry


def require_submodules(root: Path, tree: Tree, selection: Selection) -> None:
    """Stop early if the folder is a checkout whose submodules were never fetched."""
    for base in sorted(tree.folders | {"."}):
        modules = root / base / ".gitmodules"
        if not modules.is_file():
            continue
        listing = try_git(root, "config", "--list", "-z", f"--file={modules}").stdout
        for name in submodule_settings(listing):
            path = os.path.normpath(f"{base}/{name}")
            folder = root / path
            if selection.enters(path) and folder.is_dir() and not any(folder.iterdir()):
                raise InputError(
                    f"the submodule {path} of {root} is empty. Run `git -C "
                    f"{shlex.quote(str(root))} submodule update --init --recursive`, "
                    "or name it in source.exclude."
                )
