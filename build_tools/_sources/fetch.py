"""Chooses how to get a recipe's source."""

from pathlib import Path

from build_tools._recipe.model import Recipe
from build_tools._recipe.submodule import gitlink_commit
from build_tools._sources import local
from build_tools._sources.git_remote import absolute_url
from build_tools._sources.git_tree import GitPin, git_tree
from build_tools._sources.pypi import pypi_tree
from build_tools._sources.tree import LFS_START, Selection, Tree, lfs_warnings
from build_tools._util import Cache, InputError, Reporter, globs, log


def pristine_tree(recipe: Recipe, cache: Cache) -> Tree:
    tree = selected_tree(recipe, cache)
    require_selected(recipe, tree)
    return tree


def selection_of(recipe: Recipe) -> Selection:
    return Selection(recipe.source.only, recipe.source.exclude)


def selected_tree(recipe: Recipe, cache: Cache) -> Tree:
    source, selection = recipe.source, selection_of(recipe)
    log.debug("the source of %s is %s", recipe.name, source.git or source.path or "on the index")
    if source.git:
        return git_tree(git_pin(recipe, cache.reporter), selection, cache)
    if source.path:
        return _local_tree(recipe, source.path, selection, cache.reporter)
    assert source.pypi and source.version and source.sha256
    return pypi_tree(source.pypi, source.version, source.sha256, selection, cache)


def require_selected(recipe: Recipe, tree: Tree) -> None:
    for glob in recipe.source.only:
        if not any(globs.covers(glob, path) for path in (*tree.files, *tree.links)):
            raise InputError(f"{recipe.path}: source.only: {glob!r} matches nothing in the fork")


def git_pin(recipe: Recipe, reporter: Reporter) -> GitPin:
    source = recipe.source
    commit = gitlink_commit(recipe, reporter) if source.submodule else source.commit
    assert source.git and commit
    holder = recipe.folder if source.submodule else None
    return GitPin.of(absolute_url(source.git, recipe.folder), commit, holder)


def _local_tree(recipe: Recipe, path: str, selection: Selection, reporter: Reporter) -> Tree:
    root = (recipe.folder / Path(path.replace("\\", "/")).expanduser()).resolve()
    if not root.is_dir():
        raise InputError(
            f"{recipe.path}: source.path: {root} is not a folder. "
            "The path is relative to the recipe."
        )
    tree = local.scan(root, selection)
    local.require_submodules(root, tree, selection)
    pointers = [path for path, text in tree.contents.items() if text.startswith(LFS_START)]
    for warning in lfs_warnings(pointers):
        reporter.warn(warning)
    return tree
