"""Warns about the files under `patches/` that no recipe applies."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from build_tools._recipe.model import Recipe
from build_tools._util import Reporter, listing

RETIRED = "retired"
_GIT_FILES = (".git", ".gitattributes", ".gitignore", ".gitkeep")


def report_unapplied(recipe: Recipe, series: Sequence[Path], reporter: Reporter) -> None:
    """`series` has the patches that the recipe applies."""
    folder, workspace = recipe.patch_folder, recipe.workspace
    all_patches, folders = folder.parent, [folder, *(folder / name for name in recipe.sources)]
    if not all_patches.is_dir():
        return
    found = (path for own_folder in folders for path in _children(own_folder))
    own = [p for p in found if p not in series and p not in folders and p.name != RETIRED]
    strays = [
        path
        for path in _children(all_patches)
        if not path.is_dir() or not (path == folder or (workspace / "kernels" / path.name).is_dir())
    ]
    if not own and not strays:
        return
    # Recipes may share a patch, or a folder of them, through links.
    applied = {os.path.realpath(path) for path in series}
    for other in _children(workspace / "kernels"):
        others = _children(all_patches / other.name) if other.name != folder.name else []
        applied.update(os.path.realpath(path) for path in others)
    for path in (*own, *strays):
        files = [file for file in _files(path) if os.path.realpath(file) not in applied]
        if files:
            names = listing([file.relative_to(workspace) for file in files])
            verb = "are" if len(files) > 1 else "is"
            reporter.warn(f"{names} {verb} not applied: {_why(path, folders)}")


def _why(path: Path, folders: Sequence[Path]) -> str:
    if path.parent not in folders and path.is_dir():
        return f"there is no recipe kernels/{path.name}"
    if path.parent not in folders or path.is_dir():
        places = (f"{folder.relative_to(folders[0].parents[1])}/" for folder in folders)
        return f"a patch must be directly in {' or '.join(places)}"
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
