"""From a recipe to a wheel."""

import os
import shutil
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from build_tools._audit.audit import audit
from build_tools._audit.report import AuditReport
from build_tools._backends import backend_of
from build_tools._build import provision
from build_tools._build.compile.jobs import requested_jobs
from build_tools._build.context import Build
from build_tools._build.kernel_tables import check_tables
from build_tools._build.run import Compiled, compile_plan
from build_tools._build.timing.timings import Timings, timeline_page
from build_tools._build.warnings import plan_warnings
from build_tools._commands.build.locking import LockKeeper
from build_tools._commands.build.reuse import Reuse
from build_tools._commands.options import Options
from build_tools._commands.plan.plan import Planned, prepare
from build_tools._patches.apply import require_unblocked
from build_tools._plan.model import Plan
from build_tools._plan.request import requested_platform
from build_tools._recipe.lock import LockedToolchain
from build_tools._recipe.model import Recipe
from build_tools._selftest.record import PythonObject
from build_tools._sharing.store import open_store
from build_tools._sources.pypi import other_licenses
from build_tools._toolchains import libtorch, unlocked
from build_tools._toolchains.integrity import require_intact
from build_tools._toolchains.model import Toolchain
from build_tools._toolchains.platforms import Platforms
from build_tools._util import BuildError, Cache, InputError, Reporter, counted, listing
from build_tools._util.files import fingerprint, replacing, require_writable, write_whole
from build_tools._wheel import finished
from build_tools._wheel.pack import pack


@dataclass(frozen=True)
class BuildResult:
    wheel: Path
    sha256: str
    plan: Plan
    operators: tuple[str, ...]  # schemas, with their namespace
    lock_changes: tuple[str, ...]
    log: Path
    audit: AuditReport
    # None if nothing was compiled, because an earlier build's wheel was reused.
    timings: Timings | None = None
    compile_cache: Mapping[str, int] | None = None
    timeline: Path | None = None
    python_objects: tuple[PythonObject, ...] = ()  # what the modules have besides operators
    inputs_hash: str | None = None  # None if other builds may not reuse the wheel
    reused_from: str | None = None  # cache, store or index
    warnings: tuple[str, ...] = ()  # about its operators

    def as_json(self) -> dict[str, Any]:
        return {
            **self.plan.as_json(),
            "wheel": str(self.wheel),
            "sha256": self.sha256,
            "operators": list(self.operators),
            "python_objects": list(self.python_objects),
            "lock_changes": list(self.lock_changes),
            "log": str(self.log),
            "audit": self.audit.as_json(),
            "timings": self.timings and self.timings.as_json(),
            "compile_cache": self.compile_cache,
            "timeline": self.timeline and str(self.timeline),
            "inputs_hash": self.inputs_hash,
            "reused_from": self.reused_from,
            "warnings": list(self.warnings),
        }


def build(
    recipe: Recipe,
    options: Options | None = None,
    *,
    out: str | os.PathLike[str] | None = None,
    locked: bool = False,
    jobs: int | None = None,
    timings: bool = False,
    reporter: Reporter | None = None,
) -> BuildResult:
    """Build the wheel into `out`, by default the workspace's `wheels/`, and update the lock."""
    options, reporter = options or Options(), reporter or Reporter()
    cache = options.open_cache(reporter)
    folder = Path(out or recipe.workspace / "wheels").resolve()
    require_writable(folder, "the wheel")  # now, rather than after an hour of compiling
    requested_jobs(jobs, os.environ)
    _check_machine(recipe, Platforms(requested_platform(options.platform)), options, cache)

    with reporter.step(f"{recipe.name}: sources and plan"):
        planned = prepare(recipe, options, reporter)
        require_unblocked(planned.plan.patches)
        keeper = LockKeeper(planned.plan, locked, cache)
        _report_choices(planned.plan, reporter)
    if timings and options.reuse == "wheels":
        options = replace(options, reuse="objects")
    result = build_planned(planned, keeper, options, folder, jobs, reporter)
    if not (timings and result.timings):
        return result
    page = result.wheel.with_suffix(".timings.html")
    write_whole(page, timeline_page(result.wheel.name, result.timings).encode(errors="replace"))
    reporter.note(f"timeline: {page}")
    return replace(result, timeline=page)


def _check_machine(
    recipe: Recipe, platforms: Platforms, options: Options, cache: Cache, links: bool = True
) -> None:
    """Without `links`, only compilers must run."""
    provision.require_buildable_cache(cache)
    provision.require_buildable_platform(recipe, platforms, options.toolchain)
    if links and not platforms.is_cross:  # a cross build uses no toolkit of the machine
        backend_of(recipe).toolchains.check_machine(recipe)


def _check_plan(plan: Plan, options: Options, cache: Cache) -> None:
    """What can be checked before anything is installed."""
    recipe = plan.recipe
    _check_machine(recipe, Platforms(plan.platform), options, cache)
    if not backend_of(recipe).compiler.compiles_device_units and any(u.archs for u in plan.units):
        raise InputError(
            f"{recipe.path}: units: {recipe.library.backend} device code is built only by "
            "[op_package]. Remove the device units."
        )
    check_tables(plan)


def _pinned(recipe: Recipe, keeper: LockKeeper, options: Options) -> LockedToolchain | None:
    """Installs nothing. None if a compiler of the machine is used."""
    may_use_installed = options.toolchain == "auto" and not keeper.frozen
    if may_use_installed and backend_of(recipe).toolchains.preferred_installation():
        return None
    return None if options.toolchain == "system" else keeper.pin_toolchain(recipe)


def toolchain_for(recipe: Recipe, keeper: LockKeeper, options: Options, cache: Cache) -> Toolchain:
    """For running compilers without building a library."""
    _check_machine(recipe, keeper.platforms, options, cache, links=False)
    return _installed(recipe, keeper, options, cache)


def _installed(recipe: Recipe, keeper: LockKeeper, options: Options, cache: Cache) -> Toolchain:
    with cache.reporter.step(f"{recipe.name}: toolchain"):
        if pinned := _pinned(recipe, keeper, options):
            return provision.provisioned(recipe, pinned, cache, keeper.platforms)
        if options.toolchain == "system":
            toolchain = provision.from_machine(recipe, cache)
            cache.reporter.note(f"using {toolchain.compilers.cxx}, which the lock does not pin")
            return toolchain
        toolchains = backend_of(recipe).toolchains
        cache.reporter.note(
            f"using {toolchains.preferred_installation()}, which the lock does not pin"
        )
        host = replace(recipe, library=replace(recipe.library, backend="cpu"))
        toolchain = provision.provisioned(host, keeper.pin_toolchain(host), cache)
        compilers = toolchains.on_machine(toolchain.compilers)
        return replace(toolchain, origin="system", compilers=compilers)


def checked_toolchain(plan: Plan, keeper: LockKeeper, options: Options, cache: Cache) -> Toolchain:
    _check_plan(plan, options, cache)
    return _toolchain_of(plan, keeper, options, cache)


def _toolchain_of(plan: Plan, keeper: LockKeeper, options: Options, cache: Cache) -> Toolchain:
    toolchain = _installed(plan.recipe, keeper, options, cache)
    if toolchain.torch_libraries and plan.cuda:
        release = plan.recipe.torch_release
        libtorch.check_cuda(toolchain.torch_libraries, release, plan.cuda, cache.reporter)
    return toolchain


def build_planned(
    planned: Planned,
    keeper: LockKeeper,
    options: Options,
    folder: Path,
    jobs: int | None,
    reporter: Reporter,
    keeps_objects: bool = True,
) -> BuildResult:
    plan, recipe, cache = planned.plan, planned.plan.recipe, options.open_cache(reporter)
    wanted_jobs = requested_jobs(jobs, os.environ)
    for warning in plan_warnings(plan):
        reporter.warn(warning)
    licenses = plan.sources.licenses or other_licenses(recipe, cache)
    plan = replace(plan, sources=replace(plan.sources, licenses=licenses))
    _check_plan(plan, options, cache)
    store = None if options.reuse == "none" else open_store(cache)
    pinned, reuse = _pinned(recipe, keeper, options), None
    if pinned and not plan.op_package:  # or else the wheel depends on something that has no hash
        reuse = Reuse(replace(planned, plan=plan), pinned.packages, cache, store)
    if reuse and options.reuse == "wheels" and (found := reuse.find()):
        with reporter.step(f"{recipe.name}: wheel"):
            reporter.note(
                "an earlier build had the same inputs, so its wheel is reused "
                f"from the {found.origin}"
            )
            result = _deliver(plan, found.wheel, keeper, folder, reporter, found.audit)
            reuse.share(found.wheel, found.origin)
        return replace(result, inputs_hash=reuse.key, reused_from=found.origin)

    toolchain = _toolchain_of(plan, keeper, options, cache)
    require_intact(toolchain, cache)
    if keeper.platforms.is_cross:
        unlocked.find_emulator(plan.platform, cache)  # it fails now, not after compiling
    name = fingerprint(recipe.path, toolchain.compilers, toolchain.torch_include)
    with ExitStack() as stack:
        root = stack.enter_context(cache.locked("builds", f"{recipe.wheel.name}-{name}"))
        if not keeps_objects:
            stack.callback(shutil.rmtree, root, ignore_errors=True)
        may_install = options.toolchain != "system"
        program = None if options.reuse == "none" else unlocked.find_sccache(cache, may_install)
        context = Build(root, plan, toolchain, cache)
        compiled = compile_plan(context, wanted_jobs, program, store)
        done = pack(context, compiled, planned.series, planned.tree_without)
        with reporter.step(f"{recipe.name}: wheel"):
            result = _deliver(plan, done, keeper, folder, reporter)
            if reuse and options.reuse != "none":
                _keep(done, compiled, reuse)
    if reuse and not compiled.unpinned:
        result = replace(result, inputs_hash=reuse.key)
    return replace(result, timings=compiled.timings, compile_cache=compiled.cache_use.as_json())


def _keep(done: finished.Finished, compiled: Compiled, reuse: Reuse) -> None:
    if compiled.unpinned:
        reuse.cache.reporter.note(
            "this wheel is not kept for reuse, since it depends on "
            f"{listing(compiled.unpinned, 3)}, outside the sources and the toolchain"
        )
    else:
        finished.keep(reuse.key, done, reuse.cache)
        reuse.share(done, origin=None)


def _deliver(
    plan: Plan,
    done: finished.Finished,
    keeper: LockKeeper,
    folder: Path,
    reporter: Reporter,
    report: AuditReport | None = None,
) -> BuildResult:
    """`report` is the wheel's audit, if it has just had one."""
    for warning in done.warnings:
        reporter.warn(warning)
    for patch in done.patches:
        reporter.note(f"patch {patch.name}: {patch.status}: {patch.detail}")
    if functions := [item["name"] for item in done.python_objects if item["kind"] == "function"]:
        reporter.note(
            "these functions need Python objects, so they are not torch operators: "
            + listing(functions, 4)
        )
    keeper.set_operators(done.schemas)
    wheel = folder / done.wheel.name
    report = replace(report or audit(done.wheel), path=wheel)
    _require_passed(report, done.log, reporter)
    with replacing(wheel) as scratch:
        shutil.copyfile(done.wheel, scratch)
    changes = tuple(keeper.save())
    for change in changes:
        reporter.note(f"{plan.recipe.lock_path.name}: {change}")
    plan = replace(plan, patches=done.patches)
    result = BuildResult(wheel, done.sha256, plan, done.schemas, changes, done.log, report)
    return replace(result, python_objects=done.python_objects, warnings=done.warnings)


def _require_passed(report: AuditReport, log: Path, reporter: Reporter) -> None:
    if report.errors:
        raise BuildError(
            f"the wheel fails its audit, so it was not written:{report.error_lines}", log
        )
    for finding in report.findings:
        reporter.note(f"audit: {finding.check}: {finding.message}")


def _report_choices(plan: Plan, reporter: Reporter) -> None:
    if plan.requested:
        reporter.note(f"archs from {plan.requested_by}: {listing(plan.requested)}")
    for note in plan.notes:
        reporter.note(note)
    for dropped in plan.dropped_archs:
        reporter.warn(f"{dropped.arch} is not built: {dropped.reason}")
    for reason in dict.fromkeys(unit.reason for unit in plan.dropped_units):
        count = sum(unit.reason == reason for unit in plan.dropped_units)
        reporter.note(f"{counted(count, 'unit')} left out: {reason}")
