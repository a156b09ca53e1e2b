"""Fetches the fork at the current pin and at the new one."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from build_tools._commands.bump.drift.moves import gitlink_origin
from build_tools._commands.bump.drift.pins import WholeForks
from build_tools._commands.bump.step import Step, short
from build_tools._recipe.model import Recipe
from build_tools._sources.fetch import git_pin, require_selected, selected_tree, selection_of
from build_tools._sources.git_tree import GitPin, git_tree
from build_tools._sources.snapshot import Snapshot, archive_snapshot, git_snapshot, tree_snapshot
from build_tools._sources.tree import Selection, Tree
from build_tools._util import Cache, FetchError, InputError, Reporter, log


def old_fork(recipe: Recipe, step: Step, optional: bool, cache: Cache) -> tuple[Snapshot, Tree]:
    """Falls back on the new remote, then on the cached files: the old one may have lost the pin."""
    source, selection = recipe.source, selection_of(recipe)
    tree: Tree | None = None
    try:
        if not source.git:
            tree = selected_tree(recipe, cache)
            return _archive(recipe, cache) if source.pypi else tree_snapshot(tree, cache), tree
        pin = git_pin(recipe, Reporter())
        try:
            tree = git_tree(pin, selection, cache)
        except (FetchError, InputError):
            if step.url in (None, pin.url):
                raise
            log.debug("fetching the old pin from %s, because its own remote failed", step.url)
            pin = _new_pin(recipe, step, step.old)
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
    before: Recipe, after: Recipe, step: Step, old: Snapshot, cache: Cache
) -> Snapshot:
    if not step.url:
        return _archive(after, cache)
    selection, pin = selection_of(before), _new_pin(before, step, step.new)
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
    before: Recipe, after: Recipe, step: Step, whole: WholeForks, cache: Cache
) -> tuple[Callable[[], Tree], Callable[[], Tree]]:
    """For the fork's own build, which also needs the files outside `source.only`."""

    def widened(recipe: Recipe, snapshot: Snapshot) -> Recipe:
        source, exclude = recipe.source, recipe.source.exclude
        unread = (p for p in snapshot.unread_submodules if Selection((), exclude).enters(p))
        return replace(recipe, source=replace(source, only=(), exclude=(*exclude, *unread)))

    return (
        lambda: old_fork(widened(before, whole.old), step, False, cache)[1],
        lambda: new_tree(before, widened(after, whole.new), step, cache),
    )


def new_tree(before: Recipe, after: Recipe, step: Step, cache: Cache) -> Tree:
    if step.url:
        tree = git_tree(_new_pin(before, step, step.new), selection_of(after), cache)
    else:
        tree = selected_tree(after, cache)
    require_selected(after, tree)
    return tree


def _archive(recipe: Recipe, cache: Cache) -> Snapshot:
    source = recipe.source
    assert source.pypi and source.version and source.sha256
    return archive_snapshot(source.pypi, source.version, source.sha256, cache)


def _new_pin(recipe: Recipe, step: Step, commit: str) -> GitPin:
    assert step.url
    return GitPin.of(step.url, commit, recipe.folder if recipe.source.submodule else None)
