"""Warns about the files under `patches/` that no recipe applies."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from build_tools._util import Reporter, listing

RETIRED = "retired"
_GIT_FILES = (".git", ".gitattributes", ".gitignore", ".gitkeep")


def report_unapplied(folder: Path, series: Sequence[Path], reporter: Reporter) -> None:
    """`folder` is `patches/NAME`, and `series` has the patches that are applied from it."""
    all_patches, workspace = folder.parent, folder.parent.parent
    if not all_patches.is_dir():
        return
    own = [p for p in _children(folder) if p not in series and p.name != RETIRED]
    strays = [
        path
        for path in _children(all_patches)
        if not path.is_dir() or not (path == folder or (workspace / "kernels" / path.name).is_dir())
    ]
    if not own and not strays:
        return
    # Recipes may share a patch, or a folder of them, through links.
    applied = {os.path.realpath(path) for path in series}
    for recipe in _children(workspace / "kernels"):
        others = _children(all_patches / recipe.name) if recipe.name != folder.name else []
        applied.update(os.path.realpath(path) for path in others)
    for path in (*own, *strays):
        files = [file for file in _files(path) if os.path.realpath(file) not in applied]
        if files:
            names = listing([file.relative_to(workspace) for file in files])
            verb = "are" if len(files) > 1 else "is"
            reporter.warn(f"{names} {verb} not applied: {_why(path, folder)}")


def _why(path: Path, folder: Path) -> str:
    if path.parent != folder and path.is_dir():
        return f"there is no recipe kernels/{path.name}"
    if path.parent != folder or path.is_dir():
        return f"a patch must be directly in {folder.parent.name}/{folder.name}/"
    if path.name == "series":
        return "every patch is applied, in name order"
    return "a patch's name must end in .patch or .diff, and not start with a dot"


def _children(folder: Path) -> list[Path]:
    paths = sorted(folder.iterdir()) if folder.is_dir() else []
    return [path for path in paths if path.name not in _GIT_FILES]


def _files(path: Path) -> Iterator[Path]:
    if path.is_dir() and not path.is_symlink():
        for child in _children(path):
            yield from _files(child)
    else:
        yield path
