"""Which folder stands for each source, and the tree that they make together."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from build_tools._recipe.model import Recipe
from build_tools._recipe.sources import RecipeSource, source_named, sources_of
from build_tools._sources import local
from build_tools._sources.fetch import joined, local_folder, selected_tree, selection_of
from build_tools._sources.tree import Selection, Tree
from build_tools._util import Cache, InputError

Places = Mapping[str, str | os.PathLike[str]]  # by source; "" is the main fork


@dataclass(frozen=True)
class Checkout:
    source: RecipeSource
    folder: Path

    @property
    def has_patches(self) -> bool:
        """Whether `patch edit` made it. Then it also has the sources that lie inside it."""
        return self.folder == local.edit_folder(self.source)

    @property
    def selection(self) -> Selection:
        return Selection((), ()) if self.has_patches else selection_of(self.source)

    def scan(self) -> Tree:
        tree = local.scan(self.folder, self.selection)
        local.require_submodules(self.folder, tree, self.selection)
        return tree


def find_checkouts(recipe: Recipe, given: Places) -> dict[str, Checkout]:
    """The main fork always has one, though it may not exist yet."""
    for name, place in given.items():
        source_named(recipe, name)
        if not Path(place).expanduser().is_dir():
            raise InputError(f"--source: {place} is not a folder")
    found = {}
    for source in sources_of(recipe):
        folder = Path(given[source.name]).expanduser() if source.name in given else _usual(source)
        if folder:
            found[source.name] = Checkout(source, folder.resolve())
    return found


def _usual(source: RecipeSource) -> Path | None:
    if source.settings.path:
        return local_folder(source) / source.subdirectory
    edited = local.edit_folder(source)
    if source.settings.submodule and (source.checkout / ".git").exists() and not edited.exists():
        return source.checkout
    return edited if edited.exists() or not source.name else None


def already_patched(recipe: Recipe, checkouts: Mapping[str, Checkout]) -> Iterator[RecipeSource]:
    for source in sources_of(recipe):
        if (holder := holder_of(source, checkouts)) and holder.has_patches:
            yield source


def holder_of(source: RecipeSource, checkouts: Mapping[str, Checkout]) -> Checkout | None:
    """The checkout that has the source's files. If there is none, they come from its pin."""
    if source.name in checkouts:
        return checkouts[source.name]
    around = (c for c in checkouts.values() if source.place.startswith(c.source.in_tree("")))
    nearest = next(around, None)
    return nearest if nearest and nearest.has_patches else None


def read_trees(recipe: Recipe, checkouts: Mapping[str, Checkout], cache: Cache) -> Tree:
    trees = {name: checkout.scan() for name, checkout in checkouts.items()}
    for source in (source for source in sources_of(recipe) if source.name not in checkouts):
        if holder := holder_of(source, checkouts):
            outer = trees[holder.source.name]
            trees[source.name] = outer.below(holder.source.own_path(source.place))
        else:
            trees[source.name] = selected_tree(source, cache)
    return joined(recipe, trees)
