"""A source that is one folder of what is pinned, as CUTLASS is in NVIDIA's wheel of it."""

import posixpath
from collections.abc import Collection, Iterable
from dataclasses import replace

from build_tools._sources.snapshot import Snapshot
from build_tools._sources.tree import Selection, Tree
from build_tools._util import globs

# They cover that folder too.
_LICENSES = tuple(
    f"{folder}{name}*"
    for folder in ("", "*.dist-info/", "*.dist-info/licenses/")
    for name in ("LICEN[CS]E", "COPYING", "NOTICE")
)


def selection_above(selection: Selection, folder: str) -> Selection:
    if not folder:
        return selection
    only, exclude = (
        tuple(posixpath.normpath(f"{folder}/{glob}") for glob in listed)
        for listed in (selection.only or (".",), selection.exclude)
    )
    return Selection((*only, *_LICENSES), exclude)


def tree_below(tree: Tree, folder: str) -> Tree:
    if not folder:
        return tree
    own = replace(tree.below(folder), pin=tree.pin)
    licenses = _licenses(tree.files, own.file_set) if own.files else {}
    return own.edited({name: tree.read(path) for name, path in licenses.items()})


def snapshot_below(snapshot: Snapshot, folder: str) -> Snapshot:
    if not folder:
        return snapshot

    def inside(paths: Iterable[str]) -> dict[str, str]:
        return {p.removeprefix(f"{folder}/"): p for p in paths if p.startswith(f"{folder}/")}

    files = inside(snapshot.files)
    files |= _licenses(snapshot.files, files)
    return replace(
        snapshot,
        files={name: snapshot.files[path] for name, path in files.items()},
        gitlinks={name: snapshot.gitlinks[p] for name, p in inside(snapshot.gitlinks).items()},
        unread_submodules=list(inside(snapshot.unread_submodules)),
    )


def _licenses(paths: Collection[str], taken: Collection[str]) -> dict[str, str]:
    """Those above the folder, by the name that each gets inside it."""
    found = (path for glob in _LICENSES for path in globs.matching(glob, paths))
    return {name: path for path in found if (name := posixpath.basename(path)) not in taken}
