"""Starts, continues and aborts a bump."""

import tempfile
from dataclasses import replace
from pathlib import Path

from build_tools._commands.build.locking import LockKeeper
from build_tools._commands.bump import workspace_git
from build_tools._commands.bump.conflict_tree import BumpState, ConflictTree
from build_tools._commands.bump.drift.operators import schema_changes
from build_tools._commands.bump.options import BumpOptions
from build_tools._commands.bump.propose import Proposal, propose
from build_tools._commands.bump.render import plain
from build_tools._commands.bump.report import BumpReport, Verification
from build_tools._commands.bump.sections import sections, title
from build_tools._commands.bump.step import choose_step, short
from build_tools._commands.options import Options
from build_tools._commands.plan.plan import plan_from, request_for
from build_tools._patches.patchfile import read_series
from build_tools._patches.rewrite import series_changes
from build_tools._recipe.journal import FileChange, content_of, write_together
from build_tools._recipe.lock import DEFAULT_VARIANT, Lock, load_lock, lock_content
from build_tools._recipe.model import Recipe
from build_tools._recipe.submodule import UPSTREAM, GitlinkMove
from build_tools._sources.fetch import git_pin
from build_tools._util import BuildError, Cache, InputError, KernelWheelsError, PatchError, Reporter

_COMMIT_MESSAGE_SECTIONS = ("Nested pins", "Recipe", "Patches", "Operators")


def bump(
    recipe: Recipe,
    pin: str | None,
    choices: BumpOptions | None = None,
    options: Options | None = None,
    *,
    reporter: Reporter | None = None,
) -> BumpReport:
    """Move the pin. A conflict or a failed `verify` does not raise: check the report's `ok`."""
    choices, options = choices or BumpOptions(), options or Options()
    cache = options.open_cache(reporter or Reporter())
    _require_ready(recipe, choices, options)
    if not choices.dry_run:
        ConflictTree(recipe, cache).require_no_edits()
    with cache.reporter.step(f"{recipe.name}: the new pin"):
        step = choose_step(recipe, pin, choices, cache)
    return _run(recipe, BumpState(step, choices, {}), options, cache)


def continue_bump(
    recipe: Recipe,
    choices: BumpOptions | None = None,
    options: Options | None = None,
    *,
    reporter: Reporter | None = None,
) -> BumpReport:
    """Finish a bump whose conflict has been resolved. `choices` add to those of the first run."""
    choices, options = choices or BumpOptions(), options or Options()
    cache = options.open_cache(reporter or Reporter())
    series = read_series(recipe.patch_folder, Reporter())
    state = ConflictTree(recipe, cache).resume({patch.sha256 for patch in series})
    source = recipe.source
    current = git_pin(recipe, Reporter()).commit if source.git else source.version or source.path
    if current != state.step.old:
        raise InputError(
            f"the pin has moved from {short(state.step.old)} since that bump stopped. "
            "Run `bump --abort`, and bump again."
        )
    added = {name: value for name, value in vars(choices).items() if value}
    state = replace(state, choices=replace(state.choices, **added))
    _require_ready(recipe, state.choices, options)
    return _run(recipe, state, options, cache)


def abort_bump(recipe: Recipe, options: Options | None = None) -> bool:
    """Delete the conflict tree of a stopped bump. Returns whether there was one."""
    conflict_tree = ConflictTree(recipe, (options or Options()).open_cache(Reporter()))
    return conflict_tree.discard()


def _require_ready(recipe: Recipe, choices: BumpOptions, options: Options) -> None:
    """The checks that need no download."""
    request_for(recipe, options)
    load_lock(recipe)
    if choices.commit and choices.dry_run:
        raise InputError("--commit and --dry-run cannot be used together")
    if choices.commit:
        workspace_git.require_committable(recipe)


def _run(recipe: Recipe, state: BumpState, options: Options, cache: Cache) -> BumpReport:
    step, choices = state.step, state.choices
    if recipe.source.submodule and not choices.dry_run and step.old != step.new:
        workspace_git.require_movable_checkout(recipe, step)
    old_lock = content_of(recipe.lock_path)
    with cache.reporter.step(f"{recipe.name}: compare {short(step.old)} with {short(step.new)}"):
        proposal = propose(recipe, step, choices, state.resolved, cache)
    report, conflict_tree = proposal.report, ConflictTree(recipe, cache)
    if conflict := next((patch for patch in report.patches if patch.status == "conflict"), None):
        problem = f"{conflict.name} conflicts with the new pin."
        if choices.dry_run:
            return replace(report, problems=(problem,))
        conflict_tree.create(state, proposal.pristine, proposal.series)
        problem += (
            f" Resolve it in\n{conflict_tree.folder}\nand run `kernel-wheels bump {recipe.name} "
            "--continue`. `git diff` there shows what the patch will be."
        )
        return replace(report, problems=(problem,), scratch_tree=conflict_tree.folder)
    report, lock = _plan_and_verify(proposal, choices, options, cache)
    if lock is None or choices.dry_run:
        return report
    if step.relation != "same" or proposal.editor.edits:
        new_lock = FileChange(old_lock, lock_content(lock))
        report = _write(recipe, report, proposal, new_lock, choices, cache)
    conflict_tree.discard()
    return report


def _plan_and_verify(
    proposal: Proposal, choices: BumpOptions, options: Options, cache: Cache
) -> tuple[BumpReport, Lock | None]:
    """Plans the new recipe, and builds it if asked. Returns no lock if that failed."""
    recipe, report = proposal.editor.recipe(), proposal.report
    try:
        request = request_for(recipe, options)
        planned = plan_from(recipe, request, proposal.pristine, proposal.series.kept)
        keeper = LockKeeper(planned.plan, frozen=False, cache=cache, saves=False)
        before = keeper.lock().operators.get(DEFAULT_VARIANT)
        if choices.verify:
            from build_tools._commands.build.build import build_planned  # slow to import

            with tempfile.TemporaryDirectory(prefix="kernel-wheels-verify-") as out:
                built = build_planned(
                    planned, keeper, options, Path(out), choices.jobs, cache.reporter
                )
            verified = Verification(built.wheel.name, built.audit.archs, built.operators)
            report = replace(report, verified=verified)
    except (InputError, PatchError, BuildError) as error:
        return replace(report, problems=(str(error),)), None
    lock = keeper.lock()
    if report.verified and before is not None:
        changes = schema_changes(before, lock.operators[DEFAULT_VARIANT])
        read = {change.name for change in report.operators}
        unseen = (change for change in changes if change.name not in read)
        report = replace(report, operators=(*report.operators, *unseen))
    elif report.operators and before is not None:
        stale = "the lock still has the old operators; run `build` once before `build --locked`"
        report = replace(report, warnings=(*report.warnings, stale))
    return report, lock


def _write(
    recipe: Recipe,
    report: BumpReport,
    proposal: Proposal,
    lock: FileChange,
    choices: BumpOptions,
    cache: Cache,
) -> BumpReport:
    step, editor = report.step, proposal.editor
    originals = [result.original for result in report.patches]
    changes = {
        recipe.path: FileChange(editor.original, editor.content()),
        recipe.lock_path: lock,
        **series_changes(recipe, originals, proposal.series.kept),
    }
    changes = {path: change for path, change in changes.items() if change.old != change.new}
    gitlink = GitlinkMove(step.new, step.recorded_url) if recipe.source.submodule else None
    if gitlink:
        workspace_git.fetch_into_checkout(recipe, step, cache)
    write_together(recipe.folder, changes, gitlink)
    paths = [*changes, recipe.folder / UPSTREAM] if gitlink else [*changes]
    warnings = tuple(workspace_git.update_checkout(recipe, step, cache)) if gitlink else ()
    report = replace(
        report,
        written=tuple(str(path.relative_to(recipe.workspace)) for path in paths),
        warnings=report.warnings + warnings,
    )
    if not choices.commit:
        return report
    try:
        commit = workspace_git.commit_only(recipe, list(changes), gitlink, _commit_message(report))
    except KernelWheelsError as error:
        return replace(report, problems=(f"the bump is written, but not committed: {error}",))
    return replace(report, commit=commit)


def _commit_message(report: BumpReport) -> str:
    """Leaves out the fork's commit subjects: a "Fixes #1" would close this repository's issue."""
    parts = [plain(title(report))]
    for heading, lines in sections(report):
        if heading in _COMMIT_MESSAGE_SECTIONS:
            parts.append("\n- ".join([f"{heading}:", *map(plain, lines)]))
    return "\n\n".join(parts) + "\n"
