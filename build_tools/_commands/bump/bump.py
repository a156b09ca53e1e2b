"""Starts, continues and aborts a bump."""

import tempfile
from dataclasses import replace
from pathlib import Path

from build_tools._build import provision
from build_tools._build.kernel_tables import check_tables
from build_tools._build.launchers import launcher_warnings
from build_tools._commands.build.locking import LockKeeper
from build_tools._commands.bump import workspace_git
from build_tools._commands.bump.checks.failure import as_on_disk
from build_tools._commands.bump.conflict_tree import BumpState, ConflictTree
from build_tools._commands.bump.drift.operators import schema_changes
from build_tools._commands.bump.options import BumpOptions
from build_tools._commands.bump.propose import Proposal, propose
from build_tools._commands.bump.render import as_commit_message
from build_tools._commands.bump.report import BumpReport, Verification
from build_tools._commands.bump.step import choose_step, current_pin, short
from build_tools._commands.options import Options
from build_tools._commands.plan.plan import plan_from, request_for
from build_tools._patches.apply import require_unblocked
from build_tools._patches.patchfile import read_series
from build_tools._patches.rewrite import series_changes
from build_tools._plan.model import Plan
from build_tools._recipe.journal import FileChange, content_of, write_together
from build_tools._recipe.links import link_problems
from build_tools._recipe.lock import DEFAULT_VARIANT, GENERATE_PREFIX, Lock, load_lock, lock_content
from build_tools._recipe.model import Recipe
from build_tools._recipe.sources import RecipeSource, source_named
from build_tools._recipe.submodule import GitlinkMove
from build_tools._util import BuildError, Cache, InputError, KernelWheelsError, PatchError, Reporter


def bump(
    recipe: Recipe,
    pin: str | None,
    choices: BumpOptions | None = None,
    options: Options | None = None,
    *,
    reporter: Reporter | None = None,
    source: str | None = None,
) -> BumpReport:
    """Move the pin, or the further pin that `source` names.

    A conflict or a failed `verify` does not raise: check the report's `ok`.
    """
    choices, options = choices or BumpOptions(), options or Options()
    chosen = source_named(recipe, source)
    cache = options.open_cache(reporter or Reporter())
    _require_ready(chosen, choices, options)
    if not choices.dry_run:
        ConflictTree(recipe, cache).require_no_edits()
    with cache.reporter.step(f"{chosen.label}: the new pin"):
        step = choose_step(chosen, pin, choices, cache)
    return _run(chosen, BumpState(step, choices, {}, chosen.name), options, cache)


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
    series = read_series(recipe, Reporter())
    state = ConflictTree(recipe, cache).resume({patch.sha256 for patch in series})
    source = source_named(recipe, state.source)
    if current_pin(source, Reporter()) != state.step.old:
        raise InputError(
            f"the pin has moved from {short(state.step.old)} since that bump stopped. "
            "Run `bump --abort`, and bump again."
        )
    added = {name: value for name, value in vars(choices).items() if value}
    state = replace(state, choices=replace(state.choices, **added))
    _require_ready(source, state.choices, options)
    return _run(source, state, options, cache)


def abort_bump(recipe: Recipe, options: Options | None = None) -> bool:
    """Delete the conflict tree of a stopped bump. Returns whether there was one."""
    conflict_tree = ConflictTree(recipe, (options or Options()).open_cache(Reporter()))
    return conflict_tree.discard()


def _require_ready(source: RecipeSource, choices: BumpOptions, options: Options) -> None:
    """The checks that need no download."""
    request_for(source.recipe, options)
    load_lock(source.recipe)
    if choices.commit and choices.dry_run:
        raise InputError("--commit and --dry-run cannot be used together")
    if choices.env and not choices.read_build:
        raise InputError("--env is for the fork's build script, so it needs --read-build")
    if choices.commit:
        workspace_git.require_committable(source)


def _run(source: RecipeSource, state: BumpState, options: Options, cache: Cache) -> BumpReport:
    recipe, step, choices = source.recipe, state.step, state.choices
    if source.settings.submodule and not choices.dry_run and step.old != step.new:
        workspace_git.require_movable_checkout(source, step)
    old_lock = content_of(recipe.lock_path)
    with cache.reporter.step(f"{source.label}: compare {short(step.old)} with {short(step.new)}"):
        proposal = propose(source, step, choices, state.resolved, cache)
    report, conflict_tree = proposal.report, ConflictTree(recipe, cache)
    if conflict := next((patch for patch in report.patches if patch.status == "conflict"), None):
        problem = f"{conflict.name} conflicts with the new pin."
        if not choices.dry_run:
            conflict_tree.create(state, proposal.bases, proposal.series)
            report = replace(report, scratch_tree=conflict_tree.folder)
            problem += (
                f" Resolve it in\n{conflict_tree.folder}\nand run `kernel-wheels bump "
                f"{recipe.name} --continue`. `git diff` there shows what the patch will be."
            )
        # The checks saw the source without that patch, so they run again once it is resolved.
        return _not_written(replace(report, failed_checks=()), proposal, [problem])
    changes = _file_changes(recipe, proposal)
    problems, lock = list(link_problems(recipe.folder, changes)), None
    # With `verify`, the compiler answers the questions that it can answer.
    blocking = [f for f in report.failed_checks if not (choices.verify and f.compiler_decides)]
    if not problems and (choices.force or not blocking):
        try:
            report, lock = _plan_and_verify(proposal, choices, options, cache)
        except (InputError, PatchError, BuildError) as error:
            problems.append(str(error))
    if lock is None:
        return _not_written(report, proposal, problems, has_stopped=True)
    report = replace(report, failed_checks=tuple(blocking))
    if choices.dry_run:
        return _not_written(report, proposal, [])
    if step.relation != "same" or proposal.editor.edits:
        new_lock = {recipe.lock_path: FileChange(old_lock, lock_content(lock))}
        changes = {**_file_changes(recipe, proposal), **new_lock}
        report = _write(source, report, changes, choices, cache)
    conflict_tree.discard()
    return report


def _not_written(
    report: BumpReport, proposal: Proposal, problems: list[str], has_stopped: bool = False
) -> BumpReport:
    """Its advice numbers the groups as the unchanged recipe does."""
    numbers = proposal.group_numbers
    failures = [
        replace(failure, fixes=tuple(as_on_disk(fix, numbers) for fix in failure.fixes))
        for failure in report.failed_checks
    ]
    untaken = tuple(as_on_disk(item, numbers) for item in report.drift.untaken)
    return replace(
        report,
        problems=(*(map(str, failures) if has_stopped else ()), *problems),
        failed_checks=tuple(failures),
        drift=replace(report.drift, untaken=untaken),
    )


def _plan_and_verify(
    proposal: Proposal, choices: BumpOptions, options: Options, cache: Cache
) -> tuple[BumpReport, Lock]:
    """Plans the new recipe, and builds it if asked."""
    recipe, report = proposal.editor.recipe(), proposal.report
    request = request_for(recipe, options)
    planned = plan_from(recipe, request, proposal.pristine, proposal.series.kept, cache)
    require_unblocked(planned.plan.patches)
    check_tables(planned.plan)
    report = replace(report, warnings=(*launcher_warnings(planned.plan), *report.warnings))
    keeper = LockKeeper(planned.plan, frozen=False, cache=cache, saves=False)
    before = keeper.lock().operators.get(DEFAULT_VARIANT)
    if choices.verify:
        from build_tools._commands.build.build import build_planned  # slow to import

        with tempfile.TemporaryDirectory(prefix="kernel-wheels-verify-") as out:
            built = build_planned(planned, keeper, options, Path(out), choices.jobs, cache.reporter)
        verified = Verification(built.wheel.name, built.audit.archs, built.operators)
        report = replace(report, verified=verified)
    lock = keeper.lock()
    if report.verified and before is not None:
        changes = schema_changes(before, lock.operators[DEFAULT_VARIANT])
        read = {change.name for change in report.operators}
        unseen = (change for change in changes if change.name not in read)
        report = replace(report, operators=(*report.operators, *unseen))
    elif before is not None and (report.operators or _needs_other_packages(planned.plan, lock)):
        stale = "the lock is out of date; run `build` once before `build --locked`"
        report = replace(report, warnings=(*report.warnings, stale))
    return report, lock


def _needs_other_packages(plan: Plan, lock: Lock) -> bool:
    specs = {t.specs for name, t in lock.toolchains.items() if not name.startswith(GENERATE_PREFIX)}
    return bool(specs) and provision.wanted_specs(plan.recipe, plan.cuda) not in specs


def _file_changes(recipe: Recipe, proposal: Proposal) -> dict[Path, FileChange]:
    originals = [result.original for result in proposal.series.patches if not result.is_new]
    changes = {
        recipe.path: FileChange(proposal.editor.original, proposal.editor.content()),
        **series_changes(originals, proposal.series.kept),
    }
    return {path: change for path, change in changes.items() if change.old != change.new}


def _write(
    source: RecipeSource,
    report: BumpReport,
    changes: dict[Path, FileChange],
    choices: BumpOptions,
    cache: Cache,
) -> BumpReport:
    recipe, step, checkout = source.recipe, report.step, source.checkout
    changes = {path: change for path, change in changes.items() if change.old != change.new}
    gitlink = (
        GitlinkMove(step.new, step.recorded_url, checkout.name)
        if source.settings.submodule
        else None
    )
    if gitlink:
        workspace_git.fetch_into_checkout(source, step, cache)
    copied = [path.name for path, change in changes.items() if path.is_symlink() and change.new]
    write_together(recipe.folder, changes, gitlink)
    paths = [*changes, checkout] if gitlink else [*changes]
    warnings = tuple(workspace_git.update_checkout(source, step, cache)) if gitlink else ()
    warnings += tuple(f"{name} was a link, and is now a file of its own" for name in copied)
    report = replace(
        report,
        written=tuple(str(path.relative_to(recipe.workspace)) for path in paths),
        warnings=report.warnings + warnings,
    )
    if not choices.commit:
        return report
    try:
        commit = workspace_git.commit_only(
            recipe, list(changes), gitlink, as_commit_message(report)
        )
    except KernelWheelsError as error:
        return replace(report, problems=(f"the bump is written, but not committed: {error}",))
    return replace(report, commit=commit)
