"""Chooses how to get each of a recipe's sources, and puts them together as one tree."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath

from build_tools._recipe.model import Recipe
from build_tools._recipe.sources import MAIN, RecipeSource, sources_of
from build_tools._recipe.submodule import gitlink_commit
from build_tools._sources import local
from build_tools._sources.git_remote import absolute_url
from build_tools._sources.git_tree import GitPin, git_tree
from build_tools._sources.pypi import pypi_tree
from build_tools._sources.subdirectory import selection_above, tree_below
from build_tools._sources.tree import LFS_START, Selection, Tree, lfs_warnings
from build_tools._sources.url import url_tree
from build_tools._util import Cache, FetchError, InputError, Reporter, globs, log


def pristine_tree(recipe: Recipe, cache: Cache) -> Tree:
    return joined(recipe, own_trees(recipe, cache))


def own_trees(recipe: Recipe, cache: Cache, but: str | None = None) -> dict[str, Tree]:
    """Each source by itself, by name."""
    trees = {}
    for source in (source for source in sources_of(recipe) if source.name != but):
        try:
            trees[source.name] = selected_tree(source, cache)
        except (FetchError, InputError) as error:
            if not source.name:
                raise
            message = str(error).replace(" source.", f" {source.table}.")
            is_named = message.startswith(f"{recipe.path}: ")
            raise type(error)(message if is_named else f"{source.table}: {message}") from error
        require_selected(source, trees[source.name])
    return trees


def joined(recipe: Recipe, trees: Mapping[str, Tree]) -> Tree:
    tree = trees[MAIN]
    for source in reversed(sources_of(recipe)[:-1]):
        above = map(str, PurePosixPath(source.place).parents)
        if blocked := next((p for p in above if p in tree.file_set or p in tree.links), None):
            raise InputError(f"{recipe.path}: {source.table}.at: {blocked} is not a folder")
        tree = tree.with_folder(source.place, trees[source.name])
    return replace(tree, pins={name: trees[name].pin for name in sorted(recipe.sources)})


def selection_of(source: RecipeSource) -> Selection:
    """A folder that another source fills is left out, so its submodule is not fetched."""
    filled = (place for place in source.inner_places if not place.startswith("@"))
    return Selection(source.settings.only, (*source.settings.exclude, *filled))


def pinned_selection(source: RecipeSource) -> Selection:
    """From the root of what is pinned."""
    return selection_above(selection_of(source), source.subdirectory)


def selected_tree(source: RecipeSource, cache: Cache) -> Tree:
    return tree_below(pinned_tree(source, cache), source.subdirectory)


def pinned_tree(source: RecipeSource, cache: Cache) -> Tree:
    settings, selection = source.settings, pinned_selection(source)
    origin = settings.git or settings.url or settings.path or "on the index"
    log.debug("the source of %s is %s", source.label, origin)
    if settings.git:
        return git_tree(git_pin(source, cache.reporter), selection, cache)
    if settings.path:
        return _local_tree(local_folder(source), selection, cache.reporter)
    assert settings.sha256
    if settings.url:
        url = absolute_url(settings.url, source.recipe.folder)
        return url_tree(url, settings.sha256, selection, cache)
    assert settings.pypi and settings.version
    return pypi_tree(settings.pypi, settings.version, settings.sha256, selection, cache)


def require_selected(source: RecipeSource, tree: Tree) -> None:
    if source.subdirectory and not tree.files:
        raise InputError(
            f"{source.recipe.path}: {source.table}.subdirectory: the source has no files to take "
            f"under {source.subdirectory!r}"
        )
    filled = tuple(f"{place}/" for place in source.inner_places)
    for glob in (glob for glob in source.settings.only if not f"{glob}/".startswith(filled)):
        paths = (*tree.files, *tree.links, *source.inner_places)
        if not any(globs.covers(glob, path) for path in paths):
            raise InputError(
                f"{source.recipe.path}: {source.table}.only: {glob!r} matches nothing in the fork"
            )


def git_pin(source: RecipeSource, reporter: Reporter) -> GitPin:
    settings = source.settings
    commit = gitlink_commit(source, reporter) if settings.submodule else settings.commit
    assert settings.git and commit
    submodule = source.checkout if settings.submodule else None
    return GitPin.of(absolute_url(settings.git, source.recipe.folder), commit, submodule)


def local_folder(source: RecipeSource) -> Path:
    path = source.settings.path or ""
    root = (source.recipe.folder / Path(path.replace("\\", "/")).expanduser()).resolve()
    if not root.is_dir():
        raise InputError(
            f"{source.recipe.path}: {source.table}.path: {root} is not a folder. "
            "The path is relative to the recipe."
        )
    return root


def _local_tree(root: Path, selection: Selection, reporter: Reporter) -> Tree:
    tree = local.scan(root, selection)
    local.require_submodules(root, tree, selection)
    pointers = [path for path, text in tree.contents.items() if text.startswith(LFS_START)]
    for warning in lfs_warnings(pointers):
        reporter.warn(warning)
    return tree
