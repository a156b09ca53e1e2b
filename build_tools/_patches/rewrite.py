"""Rewrites a patch, keeping its message and its `Apply-…` lines."""

import posixpath
import re
from collections.abc import Callable

from build_tools._patches.changes import Changes, file_in
from build_tools._patches.patchfile import Patch, parse_patch
from build_tools._sources.tree import Tree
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
