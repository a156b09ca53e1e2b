"""The file changes that turn one series of patches into another."""

import itertools
from collections.abc import Collection, Sequence
from pathlib import Path

from build_tools._patches.patchfile import Patch, read_patch
from build_tools._patches.unapplied import RETIRED
from build_tools._recipe.journal import FileChange, content_of
from build_tools._recipe.model import Recipe
from build_tools._util.errors import InputError


def series_changes(
    recipe: Recipe, old: Sequence[Patch], new: Sequence[Patch], renamed: Collection[str] = ()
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
                retired = _unused_path(recipe.patch_folder / RETIRED, path)
                changes[retired] = FileChange(None, content)
    return {path: change for path, change in changes.items() if change.old != change.new}


def _unused_path(folder: Path, patch: Path) -> Path:
    numbered = (f"{patch.stem}.{number}{patch.suffix}" for number in itertools.count(2))
    places = (folder / name for name in itertools.chain([patch.name], numbered))
    return next(place for place in places if not place.exists())
