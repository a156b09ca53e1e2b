"""The edits in a checkout of the user's own, as against the pin with its patches."""

import os
from pathlib import Path

from build_tools._commands.develop.checkouts import Checkout, find_checkouts
from build_tools._patches.apply import apply_series
from build_tools._patches.changes import Changes, file_in
from build_tools._patches.patchfile import Series
from build_tools._recipe.sources import RecipeSource
from build_tools._sources.local import edit_folder
from build_tools._sources.tree import Tree
from build_tools._util import InputError
from build_tools._util.git import git_environment
from build_tools._util.process import attempt


def folder_with_edits(
    source: RecipeSource, given: str | os.PathLike[str] | None, message: str | None
) -> Path:
    """With a message, it is the folder that `develop` builds."""
    if given is not None and message is None:
        raise InputError("--source needs --message, since the edits there become a new patch")
    if given is None and (message is None or source.settings.path):
        return edit_folder(source)
    places = {} if given is None else {source.name: given}
    found = find_checkouts(source.recipe, places).get(source.name)
    return found.folder if found else edit_folder(source)


def edits_in(checkout: Checkout, pristine: Tree, series: Series) -> Changes:
    """The checkout may or may not have the patches, so they are applied as `develop` does."""
    filled = tuple(f"{place}/" for place in checkout.source.inner_places)
    before, edited = apply_series(pristine, series)[0], checkout.scan()
    for place in checkout.source.inner_places:
        edited = edited.with_folder(place, pristine.below(place))
    edited = apply_series(edited, series)[0]
    paths = sorted(p for p in before.file_set | edited.file_set if not p.startswith(filled))
    ignored = _ignored(checkout.folder, [path for path in paths if path not in before.file_set])
    differing = (path for path in paths if file_in(before, path) != file_in(edited, path))
    if not (changes := {path: file_in(edited, path) for path in differing if path not in ignored}):
        raise InputError(f"{checkout.folder} has no edit that the patches do not have already")
    return changes


def _ignored(folder: Path, paths: list[str]) -> set[str]:
    """Such as the outputs of the fork's own build. Outside a repository, there are none."""
    listed = attempt(
        ["git", "ls-files", "-z", "--others", "--ignored", "--exclude-standard"],
        cwd=folder,
        env=git_environment(),
    )
    return set(os.fsdecode(listed.stdout).split("\0")).intersection(paths)
