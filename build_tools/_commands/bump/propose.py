"""Works out the recipe and the patches for a new pin. Nothing in the workspace is written."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from packaging.version import Version

from build_tools._commands.bump import forks
from build_tools._commands.bump.drift.follow import Compiled, follow_paths, follow_selection
from build_tools._commands.bump.drift.moves import Moves, find_moves
from build_tools._commands.bump.drift.operators import (
    OperatorChange,
    follow_operators,
    operator_changes,
)
from build_tools._commands.bump.drift.review import Side, review
from build_tools._commands.bump.options import BumpOptions
from build_tools._commands.bump.report import BumpReport
from build_tools._commands.bump.step import Step
from build_tools._commands.plan.own_files import with_own_files
from build_tools._cxx.bindings import read_bindings
from build_tools._cxx.includes import Code
from build_tools._patches.patchfile import read_series
from build_tools._patches.rebase import RebasedSeries, rebase_series
from build_tools._plan.model import Sources
from build_tools._recipe import values
from build_tools._recipe.edit import RecipeEditor
from build_tools._recipe.model import Recipe
from build_tools._sources.fetch import selection_of
from build_tools._sources.tree import Tree
from build_tools._util import Cache, InputError
from build_tools._util.own_repository import scratch_repository


@dataclass(frozen=True)
class Proposal:
    editor: RecipeEditor
    pristine: Tree
    series: RebasedSeries
    report: BumpReport


def propose(
    recipe: Recipe, step: Step, choices: BumpOptions, resolved: Mapping[str, bytes], cache: Cache
) -> Proposal:
    editor = RecipeEditor(recipe.path)
    if editor.recipe() != recipe:
        raise InputError(f"{recipe.path} has changed since it was loaded. Load it again.")
    patches = read_series(recipe.patch_folder, cache.reporter)
    _set_pin(editor, recipe, step)
    _set_wheel_version(editor, recipe, step, choices.wheel_version)
    old_whole, old_tree = forks.old_fork(recipe, step, choices.allow_unrelated, cache)
    new_whole = forks.new_snapshot(recipe, editor.recipe(), step, old_whole, cache)
    with scratch_repository([*old_whole.stores, *new_whole.stores]) as blobs:
        moves = find_moves(old_whole, new_whole, selection_of(recipe), blobs)
        follow_selection(editor, recipe, moves)
        new_tree = forks.new_tree(recipe, editor.recipe(), step, cache)
        series = rebase_series(patches, old_tree, new_tree, moves, resolved)

        old_code, new_code = (Code(with_own_files(recipe, t)) for t in (series.old, series.new))
        made_by_patches = {path: moves.place(path) or path for path in series.old.edits}
        moved = {old: new for old, new in made_by_patches.items() if old != new}
        patched = Moves(old_code.paths, new_code.paths, {**moves.moved, **moved})
        old = Side(old_whole, old_tree, Compiled.read(recipe, old_code))
        new = Side(new_whole, new_tree, follow_paths(editor, old.compiled, new_code, patched))

        before, after = read_bindings(old.sources()), read_bindings(new.sources())
        operators = tuple(operator_changes(before, after))
        warnings = list(step.warnings)
        warnings += follow_operators(editor, before, after, new.sources().values())
        warnings += _own_code_to_review(new_code.sources, operators)
        drift = review(editor.recipe(), old, new, moves, patched, blobs)
    report = BumpReport(
        name=recipe.name,
        step=step,
        source=new_tree.pin,
        drift=drift,
        recipe_edits=tuple(editor.edits),
        patches=series.patches,
        operators=operators,
        warnings=tuple(warnings),
        dry_run=choices.dry_run,
    )
    return Proposal(editor, new_tree, series, report)


def _set_pin(editor: RecipeEditor, recipe: Recipe, step: Step) -> None:
    source = recipe.source
    if step.sha256:
        editor.set(("source", "version"), step.new)
        editor.set(("source", "sha256"), step.sha256)
    elif source.git:
        if step.recorded_url:
            editor.set(("source", "git"), step.recorded_url)
        if source.commit:
            editor.set(("source", "commit"), step.new)
    else:
        assert step.recorded_url
        editor.rename(("source", "pypi" if source.pypi else "path"), "git", step.recorded_url)
        if source.pypi:
            editor.rename(("source", "version"), "commit", step.new)
            editor.remove(("source", "sha256"))
        else:
            editor.set(("source", "commit"), step.new)


def _set_wheel_version(editor: RecipeEditor, recipe: Recipe, step: Step, given: str | None) -> None:
    """If the wheel has the same version as the old archive, it gets that of the new one."""
    if given is not None:
        editor.set(("wheel", "version"), values.option("--wheel-version", given, values.version))
    elif step.sha256 and Version(recipe.wheel.version) == Version(step.old):
        editor.set(("wheel", "version"), step.new)


def _own_code_to_review(sources: Sources, operators: tuple[OperatorChange, ...]) -> Iterator[str]:
    own = {
        "the fakes": [sources.fakes or b""],
        "the smoke cases": list(sources.smoke.values()),
        "python/": [sources.python.read(path) for path in sources.python.readable],
    }
    for change in operators:
        users = [
            name for name, files in own.items() if any(change.name.encode() in f for f in files)
        ]
        if change.old and users:
            what = "has changed" if change.new else "is gone"
            yield f"{change.name} {what}; review its use in {' and '.join(users)}"
