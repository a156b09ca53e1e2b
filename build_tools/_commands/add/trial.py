"""Tries one recipe on the compiler, and adds the toolchain packages that its headers need."""

import os
from collections.abc import Callable, Collection
from contextlib import closing
from dataclasses import dataclass, replace

from build_tools._build.compile.front_end import front_end
from build_tools._build.compile.jobs import choose_jobs, requested_jobs
from build_tools._build.provision import require_buildable_cache
from build_tools._commands.add.context import AddContext
from build_tools._commands.add.live_code import packages_with
from build_tools._commands.build.build import toolchain_for
from build_tools._commands.build.locking import LockKeeper
from build_tools._plan.model import Plan, Unit
from build_tools._recipe.model import Recipe
from build_tools._toolchains import libtorch
from build_tools._toolchains.compiler_errors import CompilerError
from build_tools._toolchains.integrity import require_intact
from build_tools._util import FetchError, InputError, ToolchainError, counted, listing, log
from build_tools._util.machine import read_resources

PlanOf = Callable[[Recipe], Plan]


@dataclass(frozen=True)
class Trial:
    recipe: Recipe
    passed: tuple[str, ...] = ()  # units
    failed: tuple[str, ...] = ()
    errors: tuple[CompilerError, ...] = ()
    not_checked: str | None = None  # the reason


def try_recipe(
    recipe: Recipe,
    plan_of: PlanOf,
    context: AddContext,
    *,
    stops_early: bool,
    first: Collection[str] = (),
) -> Trial:
    """`first` has the units that are most likely to fail."""
    if context.choices.no_check:
        return Trial(recipe, not_checked="--no-check was given")
    try:
        require_buildable_cache(context.cache)
    except InputError as error:
        return Trial(recipe, not_checked=str(error))
    while True:
        try:
            trial = replace(_run(plan_of(recipe), context, stops_early, first), recipe=recipe)
        except (ToolchainError, FetchError) as error:
            return Trial(recipe, not_checked=str(error))
        headers = [header for error in trial.errors if (header := error.missing_header)]
        own = recipe.toolchain.packages
        more = [package for package in packages_with(headers) if package not in own]
        if not more or recipe.library.backend != "cuda":
            return trial
        log.debug("adding %s, because the compiler asks for its headers", listing(more))
        recipe = replace(recipe, toolchain=replace(recipe.toolchain, packages=(*own, *more)))


def _run(plan: Plan, context: AddContext, stops_early: bool, first: Collection[str]) -> Trial:
    recipe, cache, reporter = plan.recipe, context.cache, context.cache.reporter
    keeper = LockKeeper(plan, frozen=False, cache=cache, saves=False)
    toolchain = toolchain_for(recipe, keeper, context.options, cache)
    if toolchain.torch_libraries and plan.cuda:
        libtorch.check_cuda(toolchain.torch_libraries, recipe.torch_release, plan.cuda, reporter)

    def likely_to_fail_first(unit: Unit) -> tuple[bool, ...]:
        binds = b"PYBIND11_MODULE" in plan.sources.read(unit.source)
        return unit.source not in first, unit.language == "device", not binds

    units = sorted(plan.units, key=likely_to_fail_first)
    wanted = requested_jobs(context.choices.jobs, os.environ)
    jobs = choose_jobs([unit.memory_gb for unit in units], read_resources(), wanted, reporter)
    title = f"check {counted(len(units), 'unit')} with the {recipe.library.abi} ABI"
    passed: list[str] = []
    failed: list[str] = []
    errors: list[CompilerError] = []
    with (
        reporter.step(f"{recipe.name}: {title}, {counted(jobs, 'job')}"),
        front_end(plan, toolchain, cache, jobs) as compiler,
    ):
        with closing(compiler.errors(units)) as results:
            for unit, found in results:
                (failed if found else passed).append(unit.source)
                errors += found
                if found and stops_early:
                    break
        if any(error.missing_header for error in errors):
            reporter.note("a header is missing, so the other includes are followed too")
            rest = [unit for unit in units if unit.source in failed or unit.source not in passed]
            with closing(compiler.missing_headers(rest)) as results:
                errors += (error for _, found in results for error in found)
    if errors:
        require_intact(toolchain, cache)  # or the errors may not be the fork's
    return Trial(recipe, tuple(passed), tuple(failed), tuple(dict.fromkeys(errors)))
