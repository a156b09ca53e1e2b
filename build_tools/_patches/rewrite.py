"""Rewrites patches, keeping their messages and `Apply-…` lines, and lists the files to change."""

import itertools
import posixpath
import re
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from build_tools._patches.changes import Changes, file_in
from build_tools._patches.patchfile import Patch, parse_patch, read_patch
from build_tools._patches.unapplied import RETIRED
from build_tools._recipe.journal import FileChange, content_of
from build_tools._sources.tree import Tree
from build_tools._util import InputError
from build_tools._util.own_repository import scratch_repository

_HEADER = re.compile(rb"(?im)^(apply-[a-z]+[ \t]*:[ \t]*)[^\n]*\n")
_DIFFSTAT = re.compile(rb"(?m)^---\n(?: [^\n]*\n)+\n*\Z")


def diff_of(tree: Tree, changes: Changes, folder: str | None = None) -> bytes:
    """Paths in the diff are relative to `folder`."""
    names = {path: posixpath.relpath(path, folder or ".") for path in changes}
    with scratch_repository() as scratch:
        before = scratch.commit({n: file_in(tree, path) for path, n in names.items()})
        after = scratch.commit({name: changes[path] for path, name in names.items()})
        diff = scratch.git("diff-tree", "-r", "-p", "--binary", "-M", before, after)
    return diff.encode(errors="surrogateescape")


def with_paths(patch: Patch, folder: str | None, place: Callable[[str], str]) -> Patch:
    """The patch with `Apply-In: folder`, and each condition's path replaced by `place(path)`."""
    paths = [place(condition.path) for condition in patch.conditions]
    if folder == patch.folder and paths == [condition.path for condition in patch.conditions]:
        return patch
    pending = zip(patch.conditions, paths, strict=True)

    def line(header: re.Match[bytes]) -> bytes:
        if header[1].lower().startswith(b"apply-in"):
            return header[1] + f"{folder}\n".encode() if folder else b""
        condition, path = next(pending)
        test = "exists" if condition.text is None else f"contains {condition.text}"
        return header[1] + f"{posixpath.relpath(path, folder or '.')} {test}\n".encode()

    return parse_patch(patch.path, _HEADER.sub(line, patch.message) + patch.diff)


def with_changes(patch: Patch, tree: Tree, changes: Changes) -> Patch:
    """The patch with a diff that makes `changes` to `tree`."""
    if patch.folder and not all(path.startswith(f"{patch.folder}/") for path in changes):
        patch = with_paths(patch, None, lambda path: path)
    message = _DIFFSTAT.sub(b"---\n", patch.message)
    return parse_patch(patch.path, message + diff_of(tree, changes, patch.folder))


def series_changes(
    old: Sequence[Patch], new: Sequence[Patch], renamed: Collection[str] = ()
) -> dict[Path, FileChange]:
    """A patch that is not in `new` moves to `retired/`, unless its name is in `renamed`."""
    contents = {}
    for patch in old:
        contents[patch.path] = content_of(patch.path)
        if contents[patch.path] is None or read_patch(patch.path).sha256 != patch.sha256:
            raise InputError(
                f"{patch.path} changed during this run. Nothing was written; try again."
            )
    as_saved = {(patch.message, patch.diff): contents[patch.path] for patch in old}
    changes = {}
    for patch in new:
        content = as_saved.get((patch.message, patch.diff), patch.message + patch.diff)
        changes[patch.path] = FileChange(contents.get(patch.path), content)
    for path, content in contents.items():
        if path not in changes:
            changes[path] = FileChange(content, None)
            if path.name not in renamed:
                retired = _unused_path(path.parent / RETIRED, path)
                changes[retired] = FileChange(None, content)
    return {path: change for path, change in changes.items() if change.old != change.new}


def _unused_path(folder: Path, patch: Path) -> Path:
    numbered = (f"{patch.stem}.{number}{patch.suffix}" for number in itertools.count(2))
    places = (folder / name for name in itertools.chain([patch.name], numbered))
    return next(place for place in places if not place.exists())
