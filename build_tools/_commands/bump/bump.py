"""From a recipe and a revision to a moved pin and a report."""

from dataclasses import replace
from pathlib import Path

from build_tools._commands.build.locking import LockKeeper
from build_tools._commands.bump import workspace_git
from build_tools._commands.bump.drift.operators import schema_changes
from build_tools._commands.bump.mending import Mending, Stopped
from build_tools._commands.bump.options import BumpOptions
from build_tools._commands.bump.propose import Proposal, propose
from build_tools._commands.bump.render import plain
from build_tools._commands.bump.report import BumpReport
from build_tools._commands.bump.sections import sections, title
from build_tools._commands.bump.step import choose_step, short
from build_tools._commands.options import Options
from build_tools._commands.patch.files import series_changes
from build_tools._commands.plan.plan import plan_from, request_for
from build_tools._patches.patchfile import read_series
from build_tools._recipe.journal import FileChange, content_of, write_together
from build_tools._recipe.lock import DEFAULT_VARIANT, Lock, load_lock, lock_content
from build_tools._recipe.model import Recipe
from build_tools._recipe.submodule import UPSTREAM, GitlinkMove
from build_tools._sources.fetch import git_pin
from build_tools._util.cache import Cache
from build_tools._util.errors import BuildError, InputError, KernelWheelsError, PatchError
from build_tools._util.reporter import Reporter

_IN_A_COMMIT_MESSAGE = ("Nested pins", "Recipe", "Patches", "Operators")


def bump(
    recipe: Recipe,
    pin: str | None,
    choices: BumpOptions | None = None,
    options: Options | None = None,
    *,
    reporter: Reporter | None = None,
) -> BumpReport:
    """Move the pin. A conflict or a failed `verify` raises nothing: see the report's `ok`."""
    choices, options = choices or BumpOptions(), options or Options()
    cache = options.open_cache(reporter or Reporter())
    _require_ready(recipe, choices, options)
    if not choices.dry_run:
        Mending(recipe, cache).require_no_work()
    with cache.reporter.step(f"{recipe.name}: the new pin"):
        step = choose_step(recipe, pin, choices, cache)
    return _carry_out(recipe, Stopped(step, choices, {}), options, cache)


def continue_bump(
    recipe: Recipe,
    choices: BumpOptions | None = None,
    options: Options | None = None,
    *,
    reporter: Reporter | None = None,
) -> BumpReport:
    """Finish a bump whose conflict has been mended. `choices` add to those it began with."""
    choices, options = choices or BumpOptions(), options or Options()
    cache = options.open_cache(reporter or Reporter())
    series = read_series(recipe.patch_folder, Reporter())
    stopped = Mending(recipe, cache).resume({patch.sha256 for patch in series})
    source = recipe.source
    present = git_pin(recipe, Reporter()).commit if source.git else source.version or source.path
    if present != stopped.step.old:
        raise InputError(
            f"the pin has moved from {short(stopped.step.old)} since that bump stopped. "
            "Run `bump --abort`, and bump again."
        )
    added = {name: value for name, value in vars(choices).items() if value}
    stopped = replace(stopped, choices=replace(stopped.choices, **added))
    _require_ready(recipe, stopped.choices, options)
    return _carry_out(recipe, stopped, options, cache)


def abort_bump(recipe: Recipe, options: Options | None = None) -> bool:
    """Throw a stopped bump's scratch tree away. Returns whether there was one."""
    mending = Mending(recipe, (options or Options()).open_cache(Reporter()))
    existed = mending.exists
    mending.discard()
    return existed


def _require_ready(recipe: Recipe, choices: BumpOptions, options: Options) -> None:
    """What can be refused before any download."""
    request_for(recipe, options)
    load_lock(recipe)
    if choices.commit and choices.dry_run:
        raise InputError("--commit and --dry-run exclude each other")
    if choices.commit:
        workspace_git.require_committable(recipe)


def _carry_out(recipe: Recipe, stopped: Stopped, options: Options, cache: Cache) -> BumpReport:
    step, choices = stopped.step, stopped.choices
    if recipe.source.submodule and not choices.dry_run and step.old != step.new:
        workspace_git.require_movable_checkout(recipe, step)
    old_lock = content_of(recipe.lock_path)
    with cache.reporter.step(f"{recipe.name}: compare {short(step.old)} with {short(step.new)}"):
        proposal = propose(recipe, step, choices, stopped.mended, cache)
    report = BumpReport(
        name=recipe.name,
        step=step,
        source=proposal.pristine.pin,
        drift=proposal.drift,
        recipe_edits=tuple(proposal.editor.edits),
        patches=proposal.series.patches,
        operators=proposal.operators,
        warnings=proposal.warnings,
        dry_run=choices.dry_run,
    )
    mending = Mending(recipe, cache)
    if any(patch.status == "conflict" for patch in report.patches):
        if not choices.dry_run:
            mending.leave(stopped, proposal.pristine, proposal.series)
        return _with_conflict(report, None if choices.dry_run else mending.tree)
    report, lock = _checked(report, proposal, choices, options, cache)
    if lock is None or choices.dry_run:
        return report
    if step.relation != "same" or proposal.editor.edits:
        new_lock = FileChange(old_lock, lock_content(lock))
        report = _written(recipe, report, proposal, new_lock, choices, cache)
    mending.discard()
    return report


def _with_conflict(report: BumpReport, tree: Path | None) -> BumpReport:
    first = next(patch for patch in report.patches if patch.status == "conflict")
    problem = f"{first.name} conflicts with the new pin."
    if tree:
        problem += (
            f" Mend it in\n{tree}\nand run `kernel-wheels bump {report.name} --continue`. "
            "`git diff` there shows what the patch will be."
        )
    return replace(report, problems=(problem,), scratch_tree=tree)


def _checked(
    report: BumpReport, proposal: Proposal, choices: BumpOptions, options: Options, cache: Cache
) -> tuple[BumpReport, Lock | None]:
    """Plans the new recipe, and builds it if asked. There is a lock only if that went well."""
    recipe = proposal.editor.recipe()
    series = tuple(result.patch for result in report.patches if result.action != "retired")
    try:
        planned = plan_from(recipe, request_for(recipe, options), proposal.pristine, series)
        keeper = LockKeeper(planned.plan, frozen=False, cache=cache, saves=False)
        before = keeper.lock().operators.get(DEFAULT_VARIANT)
        if choices.verify:
            from build_tools._commands.bump.verify import verify

            verified = verify(planned, keeper, options, choices.jobs, cache.reporter)
            report = replace(report, verified=verified)
    except (InputError, PatchError, BuildError) as error:
        return replace(report, problems=(str(error),)), None
    lock = keeper.lock()
    if report.verified and before is not None:
        built = tuple(schema_changes(before, lock.operators[DEFAULT_VARIANT]))
        read = {change.name for change in report.operators}
        unseen = (change for change in built if change.name not in read)
        report = replace(report, operators=(*report.operators, *unseen))
    elif report.operators and before is not None:
        stale = "the lock keeps the old operators until a build; `build --locked` refuses till then"
        report = replace(report, warnings=(*report.warnings, stale))
    return report, lock


def _written(
    recipe: Recipe,
    report: BumpReport,
    proposal: Proposal,
    lock: FileChange,
    choices: BumpOptions,
    cache: Cache,
) -> BumpReport:
    step, editor = report.step, proposal.editor
    kept = [result.patch for result in report.patches if result.action != "retired"]
    changes = {
        recipe.path: FileChange(editor.original, editor.content()),
        recipe.lock_path: lock,
        **series_changes(recipe, [result.original for result in report.patches], kept),
    }
    changes = {path: change for path, change in changes.items() if change.old != change.new}
    gitlink = GitlinkMove(step.new, step.recorded_url) if recipe.source.submodule else None
    if gitlink:
        workspace_git.fetch_into_checkout(recipe, step, cache)
    write_together(recipe.folder, changes, gitlink)
    paths = [*changes, *[recipe.folder / UPSTREAM] * bool(gitlink)]
    warnings = tuple(workspace_git.settle_checkout(recipe, step, cache)) if gitlink else ()
    report = replace(
        report,
        written=tuple(str(path.relative_to(recipe.workspace)) for path in paths),
        warnings=report.warnings + warnings,
    )
    if not choices.commit:
        return report
    try:
        commit = workspace_git.commit_only(recipe, list(changes), gitlink, _message(report))
    except KernelWheelsError as error:
        return replace(report, problems=(f"the bump is written, but not committed: {error}",))
    return replace(report, commit=commit)


def _message(report: BumpReport) -> str:
    """The fork's commit subjects stay out: their issue numbers would act on this repository."""
    parts = [plain(title(report))]
    for heading, lines in sections(report):
        if heading in _IN_A_COMMIT_MESSAGE:
            parts.append("\n- ".join([f"{heading}:", *map(plain, lines)]))
    return "\n\n".join(parts) + "\n"
