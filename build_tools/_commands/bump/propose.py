"""Works out the recipe and the patches for a new pin. Nothing in the workspace is written."""

import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from build_tools._commands.add.setup_py import BY_HAND
from build_tools._commands.bump import forks, placing
from build_tools._commands.bump.checks.failure import FailedCheck
from build_tools._commands.bump.checks.run import failed_checks
from build_tools._commands.bump.drift import follow
from build_tools._commands.bump.drift.compiled import Compiled
from build_tools._commands.bump.drift.generated import follow_commands, moved_outputs
from build_tools._commands.bump.drift.moves import Moves, find_moves, gitlink_origin, is_code
from build_tools._commands.bump.drift.operators import (
    OperatorChange,
    follow_operators,
    operator_changes,
    still_registered,
)
from build_tools._commands.bump.drift.pins import Pins, Side, WholeForks
from build_tools._commands.bump.drift.review import review
from build_tools._commands.bump.fork_build.generated import with_generated_files
from build_tools._commands.bump.fork_build.groups import write_groups
from build_tools._commands.bump.fork_build.merge import (
    merge_commands,
    merge_settings,
    select_new_files,
)
from build_tools._commands.bump.fork_build.record import (
    Builds,
    NoOldBuildError,
    record_builds,
    why_unreadable,
)
from build_tools._commands.bump.fork_build.units import UnitMerger
from build_tools._commands.bump.options import BumpOptions
from build_tools._commands.bump.report import BuildRead, BumpReport
from build_tools._commands.bump.step import Step
from build_tools._commands.bump.version import next_version, version_warnings
from build_tools._commands.plan.own_files import with_own_files
from build_tools._commands.plan.plan import with_generated
from build_tools._cxx.includes import Code
from build_tools._cxx.source import Source
from build_tools._patches.apply import apply_all
from build_tools._patches.patchfile import patches_of, read_series
from build_tools._patches.rebase import RebasedPatch, RebasedSeries, rebase_series
from build_tools._plan.model import Sources
from build_tools._plan.units import is_unit
from build_tools._recipe import values
from build_tools._recipe.edit import RecipeEditor
from build_tools._recipe.lock import load_lock
from build_tools._recipe.model import Recipe
from build_tools._recipe.sources import RecipeSource, sources_of
from build_tools._sources.fetch import joined, own_trees, selection_of
from build_tools._sources.subdirectory import snapshot_below, tree_below
from build_tools._sources.tree import Tree
from build_tools._util import BuildError, Cache, InputError
from build_tools._util.own_repository import scratch_repository


@dataclass(frozen=True)
class Proposal:
    editor: RecipeEditor
    pristine: Tree
    series: RebasedSeries  # of all sources
    report: BumpReport
    group_numbers: tuple[int | None, ...]  # each group's index in the recipe on disk
    bases: Mapping[str, Tree]  # what each source's patches apply to


def propose(
    source: RecipeSource,
    step: Step,
    choices: BumpOptions,
    resolved: Mapping[str, bytes],
    cache: Cache,
) -> Proposal:
    return _Proposer(source, step, choices, cache).propose(resolved)


class _Proposer:
    def __init__(
        self, source: RecipeSource, step: Step, choices: BumpOptions, cache: Cache
    ) -> None:
        self.source, self.step, self.choices, self.cache = source, step, choices, cache
        self.recipe = recipe = source.recipe
        self.bases: dict[str, Tree] = {}
        self.editor = RecipeEditor(recipe.path)
        if self.editor.recipe() != recipe:
            raise InputError(f"{recipe.path} has changed since it was loaded. Load it again.")
        self.patches = read_series(recipe, cache.reporter)
        self.warnings = list(step.warnings)
        self.failures: list[FailedCheck] = []
        self.build_unreadable: str | None = None
        self._known_sources: dict[str, Source] = {}

    def propose(self, resolved: Mapping[str, bytes]) -> Proposal:
        recipe, step, cache, editor = self.recipe, self.step, self.cache, self.editor
        source = self.source
        _set_pin(editor, source, step)
        given = self.choices.wheel_version
        version = given is not None and values.option("--wheel-version", given, values.version)
        old_whole, own_old = forks.old_fork(source, step, self.choices.allow_unrelated, cache)
        new_whole = forks.new_snapshot(source, self._edited, step, old_whole, cache)
        old_whole, new_whole = (
            snapshot_below(s, source.subdirectory) for s in (old_whole, new_whole)
        )
        own_old = tree_below(own_old, source.subdirectory)
        others = own_trees(recipe, cache, but=source.name)
        old_tree = joined(recipe, {**others, source.name: own_old})
        is_same = old_whole.files == new_whole.files
        with scratch_repository([*old_whole.stores, *new_whole.stores]) as blobs:
            own_moves = find_moves(old_whole, new_whole, selection_of(source), blobs)
            own = WholeForks(old_whole, new_whole, own_moves, blobs)
            follow.follow_selection(editor, source, own_moves)
            whole = placing.in_tree(own, source, self._edited, others)
            self.warnings += _moved_submodules(own, self._edited)
            moves = whole.moves
            follow_commands(editor, moves)
            reads_build = self.choices.read_build and not is_same and not source.name
            builds = self._builds(own, old_tree) if reads_build else None
            editor.set(("wheel", "version"), version or next_version(source, step, builds))
            if builds:
                select_new_files(editor, builds, moves)
                merge_commands(editor, builds, moves, self.warnings)
            own_new = forks.new_tree(source, self._edited, step, cache)
            new_tree = joined(editor.recipe(), {**others, source.name: own_new})
            series = self._rebase(whole, builds, (old_tree, new_tree), resolved)

            before, after = self._generated(series)
            old, new_code = Compiled(recipe, self._code(before)), self._code(after)
            made_by_patches = {path: moves.place(path) or path for path in before.edits}
            if recipe.generate:
                made = (
                    t.file_set - p.file_set for t, p in ((before, series.old), (after, series.new))
                )
                made_by_patches |= moved_outputs(*made)
            moved = {path: place for path, place in made_by_patches.items() if path != place}
            patched = Moves(old.code.paths, new_code.paths, {**moves.moved, **moved})
            new, numbers = self._edit_paths(old, new_code, patched, builds)
            sides = Side(whole.old, old_tree, old, blobs), Side(whole.new, new_tree, new, blobs)
            pins = Pins(*sides, whole, patched, source.name)
            self._check(pins, series, builds)
            drift = review(pins, is_build_run=builds is not None)

        bound = still_registered(old.bindings, new.bindings)
        operators = tuple(operator_changes(old.bindings, bound))
        self.warnings += follow_operators(editor, old.bindings, new.bindings, new.sources.values())
        self.warnings += _own_code_to_review(new_code.sources, operators)
        self.warnings += _patches_without_effect(series, old, new, patched)
        self.warnings += (f"this comment went with its line: {c}" for c in editor.lost_comments())
        self.warnings += version_warnings(source, editor.recipe(), step)
        build_read: BuildRead = "unchanged" if is_same else "run" if builds else "parsed"
        report = BumpReport(
            name=source.label,
            step=step,
            source=own_new.pin,
            drift=drift,
            recipe_edits=tuple(editor.edits),
            patches=series.patches,
            operators=operators,
            warnings=tuple(dict.fromkeys(self.warnings)),
            dry_run=self.choices.dry_run,
            failed_checks=tuple(self.failures),
            build_read=build_read,
            build_unreadable=self.build_unreadable or why_unreadable(source, old_whole),
        )
        return Proposal(editor, new_tree, series, report, numbers, self.bases)

    @property
    def _edited(self) -> RecipeSource:
        return RecipeSource(self.editor.recipe(), self.source.name)

    def _check(self, pins: Pins, series: RebasedSeries, builds: Builds | None) -> None:
        units = list(filter(is_unit, builds.new.code.sources)) if builds else None
        unverified: list[str] = []
        self.failures += failed_checks(pins, series, units, self.warnings, unverified)
        # `verify` finds a lost operator by comparing the library with the lock.
        lock = load_lock(self.recipe)
        if not (self.choices.verify and lock and lock.operators):
            self.warnings += unverified

    def _generated(self, series: RebasedSeries) -> tuple[Tree, Tree]:
        """The patched fork at both pins, with the files that `[[generate]]` writes there."""
        old = self._old_generated(series.old)
        try:
            return old, with_generated(self.editor.recipe(), series.new, self.cache)[0]
        except BuildError as error:
            self.failures.append(FailedCheck("build", f"at the new pin, {error}"))
        # So that the other checks do not report those files as lost.
        made = {path: old.read(path) for path in old.file_set - series.old.file_set}
        return old, series.new.edited(made)

    def _old_generated(self, patched: Tree) -> Tree:
        """A bump may be the way out of a generator that fails."""
        try:
            return with_generated(self.recipe, patched, self.cache)[0] if patched.files else patched
        except BuildError as error:
            self.warnings.append(f"generated files are not compared, since at the old pin {error}")
            return patched

    def _code(self, tree: Tree) -> Code[Sources]:
        return Code(with_own_files(self.recipe, tree), self._known_sources)

    def _builds(self, whole: WholeForks, old_tree: Tree) -> Builds | None:
        recipe, cache = self.recipe, self.cache
        patched = self._old_generated(apply_all(recipe, old_tree, self.patches)[0])
        own = Compiled(recipe, self._code(patched))
        trees = forks.whole_trees(self.source, self._edited, self.step, whole, cache)
        try:
            builds = record_builds(own, whole.old, trees, whole.moves, self.choices.env, cache)
        except NoOldBuildError as error:
            self.build_unreadable = str(error)
            self.warnings.append(f"--read-build had no effect, because {error}")
        except (BuildError, InputError) as error:
            self.build_unreadable = f"the new pin's build cannot be read: {error}".removesuffix(
                BY_HAND
            )
            self.failures.append(FailedCheck("build", self.build_unreadable))
        else:
            self.warnings += (*builds.notes, *_moved_downloads(recipe, builds))
            return builds
        return None

    def _rebase(
        self,
        whole: WholeForks,
        builds: Builds | None,
        trees: tuple[Tree, Tree],
        resolved: Mapping[str, bytes],
    ) -> RebasedSeries:
        """Every source's patches, since one may change a source that lies inside its own."""
        (old, new), recipe = trees, self.editor.recipe()
        results: list[RebasedPatch] = []
        for before in sources_of(self.recipe):
            after, patches = RecipeSource(recipe, before.name), patches_of(before, self.patches)
            if before.name and not patches:
                continue
            places = placing.SeenFrom(whole, before, after)
            rebase = functools.partial(rebase_series, places=places, resolved=resolved)
            own = old.below(before.place), new.below(after.place)
            self.bases[before.name] = own[1]
            if builds and not before.name:
                series = with_generated_files(recipe, builds, patches, own, rebase, self.warnings)
            else:
                series = rebase(patches, *own)
            results += (replace(patch, source=before.name) for patch in series.patches)
            old, new = (
                old.with_folder(before.place, series.old),
                new.with_folder(after.place, series.new),
            )
        return RebasedSeries(tuple(results), old, new)

    def _edit_paths(
        self, old: Compiled, code: Code[Sources], moves: Moves, builds: Builds | None
    ) -> tuple[Compiled, tuple[int | None, ...]]:
        editor = self.editor
        empty = follow.follow_paths(editor, old, moves)
        if builds:
            merge_settings(editor, builds, moves, self.warnings)
            now = Compiled(editor.recipe(), code)
            merger = UnitMerger(builds, old, now, moves)
            merged = merger.merge()
            empty = [index for index in empty if index not in merged.unwanted]
            empty += write_groups(editor, merged, now, _main_module(now.recipe, builds))
            self.warnings += merger.notes
        count = len(editor.recipe().units)
        for index in sorted(empty, reverse=True):
            editor.remove(("units", index))
        numbers = tuple(
            i if i < len(old.recipe.units) else None for i in range(count) if i not in empty
        )
        if builds:
            return Compiled(editor.recipe(), code), numbers
        return follow.follow_headers(editor, old, code, moves, numbers), numbers


def _moved_downloads(recipe: Recipe, builds: Builds) -> Iterator[str]:
    """For what the fork's CMake files fetch."""
    for name, new in builds.new.recipe.sources.items():
        if builds.old.recipe.sources.get(name) == new:
            continue
        pin, table = new.commit or new.url, f"[sources.{name}]"
        advice = f"`bump {recipe.name}:{name}` moves {table}" if name in recipe.sources else ""
        yield f"the fork's build now fetches {name} at {pin}; {advice or f'add {table}'}"


def _moved_submodules(own: WholeForks, source: RecipeSource) -> Iterator[str]:
    """For the fork's submodules that a further source replaces. Its pin does not move along."""
    for inner in sources_of(source.recipe)[:-1]:
        path, is_inside = source.own_path(inner.place), inner.place.startswith(source.in_tree(""))
        if not is_inside or not (new := own.new.gitlinks.get(path)):
            continue
        old = own.old.gitlinks.get(gitlink_origin(path, own.old, own.new) or "")
        if new.commit not in (old and old.commit, inner.settings.commit):
            yield (
                f"the fork now pins {path} at {new.commit}, but [{inner.table}] takes its place; "
                f"`bump {inner.label}` moves that"
            )


def _main_module(recipe: Recipe, builds: Builds) -> str:
    """The main module has the device code, so it changes if the fork gains its first."""
    own, old, new = (r.library for r in (recipe, builds.old.recipe, builds.new.recipe))
    if builds.modules.get(own.module) != own.module:
        return own.module
    name = builds.renamed.get(own.module, own.module)
    is_gone = name not in builds.new.recipe.modules
    return new.module if is_gone or (old.backend != new.backend == own.backend) else name


def _set_pin(editor: RecipeEditor, source: RecipeSource, step: Step) -> None:
    settings, table = source.settings, source.key
    if step.sha256:
        key, value = ("url", step.recorded_url) if step.recorded_url else ("version", step.new)
        editor.set((*table, key), value)
        editor.set((*table, "sha256"), step.sha256)
    elif settings.git:
        if step.recorded_url:
            editor.set((*table, "git"), step.recorded_url)
        if settings.commit:
            editor.set((*table, "commit"), step.new)
    else:
        assert step.recorded_url
        kind = "pypi" if settings.pypi else "url" if settings.url else "path"
        editor.rename((*table, kind), "git", step.recorded_url)
        if settings.pypi:
            editor.rename((*table, "version"), "commit", step.new)
        else:
            editor.set((*table, "commit"), step.new)
        if settings.sha256:
            editor.remove((*table, "sha256"))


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


def _patches_without_effect(
    series: RebasedSeries, old: Compiled, new: Compiled, moves: Moves
) -> Iterator[str]:
    for patch in series.patches:
        in_tree = RecipeSource(new.recipe, patch.source).in_tree
        for path in filter(is_code, map(in_tree, patch.changes)):
            if moves.old_path(path) in old.sources and path not in new.sources:
                yield f"{patch.name} changes {path}, which is no longer compiled"
