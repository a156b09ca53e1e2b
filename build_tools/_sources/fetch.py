"""Chooses how to get a recipe's source."""

from pathlib import Path

from build_tools import _globs
from build_tools._cache import Cache
from build_tools._errors import InputError
from build_tools._recipe.model import Recipe
from build_tools._sources import local
from build_tools._sources.git_remote import absolute_url, is_local
from build_tools._sources.git_tree import GitPin, git_tree
from build_tools._sources.gitlink import gitlink_commit, upstream_checkout
from build_tools._sources.pypi import pypi_tree
from build_tools._sources.tree import Selection, Tree


def pristine_tree(recipe: Recipe, cache: Cache) -> Tree:
    source = recipe.source
    selection = Selection(source.only, source.exclude)
    if source.git:
        tree = git_tree(_git_pin(recipe, source.git, cache), selection, cache)
    elif source.path:
        tree = _local_tree(recipe, source.path, selection)
    else:
        assert source.pypi and source.version and source.sha256
        tree = pypi_tree(source.pypi, source.version, source.sha256, selection, cache)
    for glob in source.only:
        if not any(_globs.covers(glob, path) for path in (*tree.files, *tree.links)):
            raise InputError(f"{recipe.path}: source.only: {glob!r} matches nothing in the fork")
    return tree


def _git_pin(recipe: Recipe, url: str, cache: Cache) -> GitPin:
    url = absolute_url(url, recipe.folder)
    if recipe.source.submodule:
        return GitPin(url, gitlink_commit(recipe, cache.reporter), upstream_checkout(recipe))
    assert recipe.source.commit
    checkout = Path(url.removeprefix("file://")) if is_local(url) else None
    return GitPin(url, recipe.source.commit, checkout)


def _local_tree(recipe: Recipe, path: str, selection: Selection) -> Tree:
    root = (recipe.folder / Path(path.replace("\\", "/")).expanduser()).resolve()
    if not root.is_dir():
        raise InputError(
            f"{recipe.path}: source.path: {root} is not a folder. "
            "The path is relative to the recipe."
        )
    tree = local.scan(root, selection)
    local.require_submodules(root, tree, selection)
    return tree
