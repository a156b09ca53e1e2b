"""Fetches one source at the current pin and at the new one.

Only `new_tree` starts at its `subdirectory`.
"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from build_tools._commands.bump.drift.moves import gitlink_origin
from build_tools._commands.bump.drift.pins import WholeForks
from build_tools._commands.bump.step import Step, short
from build_tools._recipe.sources import RecipeSource
from build_tools._sources.fetch import (
    git_pin,
    joined,
    own_trees,
    pinned_selection,
    pinned_tree,
    require_selected,
)
from build_tools._sources.git_remote import absolute_url
from build_tools._sources.git_tree import GitPin, git_tree
from build_tools._sources.snapshot import (
    Snapshot,
    archive_snapshot,
    git_snapshot,
    tree_snapshot,
    url_snapshot,
)
from build_tools._sources.subdirectory import tree_below
from build_tools._sources.tree import Selection, Tree
from build_tools._util import Cache, FetchError, InputError, Reporter, log


def old_fork(
    source: RecipeSource, step: Step, optional: bool, cache: Cache
) -> tuple[Snapshot, Tree]:
    """Falls back on the new remote, then on the cached files: the old one may have lost the pin."""
    selection = pinned_selection(source)
    tree: Tree | None = None
    try:
        if not source.settings.git:
            tree = pinned_tree(source, cache)
            return _archive(source, cache) if source.settings.sha256 else tree_snapshot(
                tree, cache
            ), tree
        pin = git_pin(source, Reporter())
        try:
            tree = git_tree(pin, selection, cache)
        except (FetchError, InputError):
            if step.url in (None, pin.url):
                raise
            log.debug("fetching the old pin from %s, because its own remote failed", step.url)
            pin = _new_pin(source, step, step.old)
            tree = git_tree(pin, selection, cache)
        return git_snapshot(pin, lambda path, _: selection.enters(path), cache), tree
    except (FetchError, InputError) as error:
        if tree is not None:
            log.debug("comparing only the selected files, because of: %s", error)
            return tree_snapshot(tree, cache), tree
        if not optional:
            raise type(error)(
                f"{error}\nThat is the current pin. Add --allow-unrelated to skip the comparison."
            ) from error
    cache.reporter.warn(f"{short(step.old)} cannot be fetched, so every file counts as new")
    return Snapshot(), Tree(Path())


def new_snapshot(
    before: RecipeSource, after: RecipeSource, step: Step, old: Snapshot, cache: Cache
) -> Snapshot:
    if not step.url:
        return _archive(after, cache)
    selection, pin = pinned_selection(before), _new_pin(before, step, step.new)
    not_excluded = replace(selection, only=())

    def is_selected(path: str, new: Snapshot) -> bool:
        return selection.enters(gitlink_origin(path, old, new) or path)

    def is_selected_or_new(path: str, new: Snapshot) -> bool:
        """A dependency may have moved into a new submodule, outside `source.only`."""
        is_new = bool(old.stores) and not gitlink_origin(path, old, new)
        return is_selected(path, new) or (is_new and not_excluded.enters(path))

    try:
        return git_snapshot(pin, is_selected_or_new, cache)
    except (FetchError, InputError) as error:
        log.debug("reading only the selected submodules, because of: %s", error)
        return git_snapshot(pin, is_selected, cache)


def whole_trees(
    before: RecipeSource, after: RecipeSource, step: Step, whole: WholeForks, cache: Cache
) -> tuple[Callable[[], Tree], Callable[[], Tree]]:
    """For the fork's own build, which also needs the files outside `source.only`."""
    others = own_trees(before.recipe, cache, but=before.name)

    def widened(source: RecipeSource, snapshot: Snapshot) -> RecipeSource:
        exclude = source.settings.exclude
        unread = (p for p in snapshot.unread_submodules if Selection((), exclude).enters(p))
        return source.changed(only=(), exclude=(*exclude, *unread))

    def filled(source: RecipeSource, tree: Tree) -> Tree:
        """The fork's build expects the folders that `at` names, and knows of no `@NAME`."""
        inside = {n: s for n, s in source.recipe.sources.items() if s.at and s.at[0] != "@"}
        return joined(replace(source.recipe, sources=inside), {**others, source.name: tree})

    return (
        lambda: filled(before, old_fork(widened(before, whole.old), step, False, cache)[1]),
        lambda: filled(after, new_tree(before, widened(after, whole.new), step, cache)),
    )


def new_tree(before: RecipeSource, after: RecipeSource, step: Step, cache: Cache) -> Tree:
    if step.url:
        tree = git_tree(_new_pin(before, step, step.new), pinned_selection(after), cache)
    else:
        tree = pinned_tree(after, cache)
    tree = tree_below(tree, after.subdirectory)
    require_selected(after, tree)
    return tree


def _archive(source: RecipeSource, cache: Cache) -> Snapshot:
    settings = source.settings
    assert settings.sha256
    if settings.url:
        url = absolute_url(settings.url, source.recipe.folder)
        return url_snapshot(url, settings.sha256, cache)
    assert settings.pypi and settings.version
    return archive_snapshot(settings.pypi, settings.version, settings.sha256, cache)


def _new_pin(source: RecipeSource, step: Step, commit: str) -> GitPin:
    assert step.url
    return GitPin.of(step.url, commit, source.checkout if source.settings.submodule else None)
