"""Keeps the patch with the files that the fork's build writes up to date."""

from collections.abc import Callable
from dataclasses import replace

from build_tools._commands.add.fork_build import WHEEL_FOLDER
from build_tools._commands.add.propose import GENERATED_PATCH, Draft, patch_of_generated_files
from build_tools._commands.bump.fork_build.record import Builds
from build_tools._patches.apply import apply_patch
from build_tools._patches.changes import changed
from build_tools._patches.patchfile import Series
from build_tools._patches.rebase import RebasedPatch, RebasedSeries
from build_tools._recipe.model import Recipe
from build_tools._recipe.sources import RecipeSource
from build_tools._sources.fetch import selection_of
from build_tools._sources.tree import Tree


def with_generated_files(
    recipe: Recipe,
    builds: Builds,
    patches: Series,
    trees: tuple[Tree, Tree],
    rebase: Callable[[Series, Tree, Tree], RebasedSeries],
    notes: list[str],
) -> RebasedSeries:
    """`rebase` gets the other patches. A patch that the user has edited is one of those."""
    old_tree, new_tree = trees
    own = next((patch for patch in patches if patch.name == GENERATED_PATCH), None)
    before, after = _written(recipe, builds.old), _written(recipe, builds.new)
    old_changes = apply_patch(old_tree, own)[2] if own else {}
    if before == after:
        return rebase(patches, old_tree, new_tree)
    if {path: file and file.content for path, file in old_changes.items()} != before:
        notes.append(f"the fork's build now writes other files, but {GENERATED_PATCH} is yours")
        return rebase(patches, old_tree, new_tree)
    if fresh := patch_of_generated_files(recipe, new_tree, after):
        changes = apply_patch(new_tree, fresh[0])[2]
        detail = "it has the files that the new pin's build writes"
        result = RebasedPatch(own or fresh[0], fresh[0], "rebased", detail, changes, is_new=not own)
    else:
        assert own
        detail = "the new pin's build writes no files"
        result = RebasedPatch(own, own, "not-needed", detail, is_obsolete=True)
    others = tuple(patch for patch in patches if patch is not own)
    series = rebase(others, changed(old_tree, old_changes), changed(new_tree, result.changes))
    ordered = sorted((result, *series.patches), key=lambda patch: patch.name)
    return replace(series, patches=tuple(ordered))


def _written(recipe: Recipe, build: Draft) -> dict[str, bytes]:
    takes, shipped = selection_of(RecipeSource(recipe)).takes, f"{WHEEL_FOLDER}/"
    return {p: text for p, text in build.written.items() if takes(p) or p.startswith(shipped)}
