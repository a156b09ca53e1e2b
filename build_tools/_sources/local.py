"""A source that is a folder on this machine. It is read once, into a snapshot."""

import hashlib
import os
import shlex
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from build_tools._recipe.sources import RecipeSource
from build_tools._sources.git_tree import submodule_settings
from build_tools._sources.tree import Budget, Selection, Tree, check_links
from build_tools._util import InputError, log
from build_tools._util.files import file_sha256, is_executable, sha256
from build_tools._util.git import try_git

WORK_FOLDER = ".kernel-wheels"
COMPILE_DATABASE = "compile_commands.json"

# Files that git, Python and our own builds write must not change the folder's hash.
_SKIPPED_NAMES = {".git", "__pycache__", "kernel.lock", ".DS_Store", WORK_FOLDER}
_SKIPPED_ENDINGS = (".whl", ".partial")
_SKIPPED_FOLDER_MARKS = ("CACHEDIR.TAG", "pyvenv.cfg")
# Beyond this size, only a file's hash is kept. If the file then changes, reading it is an error.
_BYTES_IN_MEMORY = 512 << 20


def scan(root: Path, selection: Selection) -> Tree:
    """The folder's files, pinned by a hash of their names and contents."""
    sizes, links = {}, {}
    budget = Budget(str(root))
    for path, entry in walk(root, "", selection):
        size = entry.stat(follow_symlinks=False).st_size
        budget.spend(size)
        if entry.is_symlink():
            links[path] = str(Path(entry).readlink())
        else:
            sizes[path] = size
    check_links(root, links, str(root))
    tree = read_files(root, sorted(sizes, key=sizes.__getitem__), links)
    digest = hashlib.sha256()
    for path in sorted([*sizes, *links]):
        content = f"-> {links[path]}" if path in links else tree.digests[path]
        digest.update(os.fsencode(f"{path}\0{content}\0"))
    return replace(tree, pin={"tree_sha256": digest.hexdigest()})


def read_files(root: Path, paths: Iterable[str], links: Mapping[str, str]) -> Tree:
    """A snapshot of those files, without a pin. Earlier files are kept in memory first."""
    digests, contents, executables = {}, {}, set()
    room = _BYTES_IN_MEMORY
    for path in paths:
        file = root / path
        try:
            status = file.stat()
            if status.st_size <= room:
                room -= status.st_size
                contents[path] = file.read_bytes()
            digests[path] = sha256(contents[path]) if path in contents else file_sha256(file)
        except OSError as error:
            raise InputError(f"cannot read {file}: {error.strerror}") from error
        if is_executable(status.st_mode):
            executables.add(path)
    tree = Tree(root, tuple(sorted(digests)), links, {})
    return replace(tree, executables=frozenset(executables), digests=digests, contents=contents)


def walk(folder: Path, prefix: str, selection: Selection) -> Iterator[tuple[str, os.DirEntry[str]]]:
    with os.scandir(folder) as listing:
        entries = list(listing)
    for entry in entries:
        path = prefix + entry.name
        if entry.name in _SKIPPED_NAMES or entry.name.endswith(_SKIPPED_ENDINGS):
            continue
        if entry.is_symlink() and is_develop_link(Path(entry)):
            continue
        if entry.is_dir(follow_symlinks=False):
            if any(Path(entry, mark).exists() for mark in _SKIPPED_FOLDER_MARKS):
                log.debug("skipping %s, because it is a cache or a virtual environment", entry.path)
            elif selection.enters(path):
                yield from walk(Path(entry), path + "/", selection)
        elif (entry.is_symlink() or entry.is_file()) and selection.takes(path):
            yield path, entry


def edit_folder(source: RecipeSource) -> Path:
    """Where `patch edit` puts its repository."""
    return source.recipe.workspace / WORK_FOLDER / source.label.replace(":", "@")


def is_develop_link(path: Path) -> bool:
    """`develop` puts one into each checkout, for editors."""
    is_link = path.name == COMPILE_DATABASE and path.is_symlink()
    return is_link and WORK_FOLDER in path.readlink().parts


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
