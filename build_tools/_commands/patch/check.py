"""Finds the patches that do nothing, by preprocessing alone."""

import os
import shutil
from collections.abc import Sequence
from dataclasses import replace

from build_tools._build.compile.jobs import choose_jobs, requested_jobs
from build_tools._build.compile.preprocess import Preprocessor
from build_tools._build.context import Build
from build_tools._build.patch_effect import NO_EFFECT, is_preprocessed
from build_tools._build.project import project_entries
from build_tools._commands.build.build import toolchain_for
from build_tools._commands.build.locking import LockKeeper
from build_tools._commands.options import Options
from build_tools._commands.plan.plan import Planned, prepare
from build_tools._cxx.includes import Code
from build_tools._patches.apply import PatchResult, apply_all
from build_tools._plan.model import Plan, Unit
from build_tools._plan.units import is_unit
from build_tools._recipe.model import Recipe
from build_tools._sources.sync import sync
from build_tools._sources.tree import Tree
from build_tools._util import Reporter, log
from build_tools._util.files import fingerprint
from build_tools._util.machine import read_resources

_PREPROCESSOR_GB = 0.5
# Their paths start from the build folder, which the include resolver does not know.
_PATH_FLAGS = ("-i", "--include", "--pre-include", "--system-include")


def check_patches(
    recipe: Recipe,
    options: Options | None = None,
    *,
    jobs: int | None = None,
    reporter: Reporter | None = None,
) -> tuple[PatchResult, ...]:
    """Each patch's status, with `no-effect` for one that changes no compiled code."""
    options, reporter = options or Options(), reporter or Reporter()
    cache = options.open_cache(reporter)
    wanted_jobs = requested_jobs(jobs, os.environ)
    planned = prepare(recipe, options, reporter)
    plan = planned.plan
    if not any(p.status == "applied" and is_preprocessed(p, plan) for p in plan.patches):
        return tuple(map(_unchecked, plan.patches))
    toolchain = toolchain_for(recipe, LockKeeper(plan, False, cache), options, cache)
    count = choose_jobs([_PREPROCESSOR_GB] * 64, read_resources(), wanted_jobs, reporter)
    with cache.locked("builds", f"patch-check-{fingerprint(recipe.path)}") as root:
        build = Build(root, plan, toolchain, cache)
        build.scratch.mkdir(parents=True, exist_ok=True)
        try:
            sync(build.project, project_entries(build.translated.plan, toolchain))
            preprocessor = Preprocessor(build, count)
            results = []
            for index, patch in enumerate(plan.patches):
                with reporter.step(f"{recipe.name}: {patch.name}"):
                    results.append(_checked(planned, index, preprocessor))
        finally:
            shutil.rmtree(root, ignore_errors=True)
    return tuple(results)


def _unchecked(patch: PatchResult) -> PatchResult:
    if patch.status != "applied":
        return patch
    return replace(patch, detail=f"{patch.detail}; not all of that is C++, so it is not checked")


def _checked(planned: Planned, index: int, preprocessor: Preprocessor) -> PatchResult:
    plan = planned.plan
    patch = plan.patches[index]
    if patch.status != "applied" or not is_preprocessed(patch, plan):
        return _unchecked(patch)
    patched, unpatched = plan.sources.fork, planned.tree_without(patch.name)
    if unpatched is None:  # a later patch builds on it, so it is judged where it stands
        assert planned.pristine
        patched, unpatched = (
            apply_all(plan.recipe, planned.pristine, planned.series[:end])[0]
            for end in (index + 1, index)
        )
    compiled = {unit.source for unit in plan.units}
    for path in filter(is_unit, patch.files):
        if path not in patched.file_set or (path in compiled and path not in unpatched.file_set):
            return replace(patch, detail=f"it adds or removes the unit {path}")
    readers = _possible_readers(plan, (patched, unpatched), patch.files)
    own = None if patched is plan.sources.fork else patched
    if where := preprocessor.first_difference(readers, unpatched, own):
        return replace(patch, detail=f"it changes {where}")
    return replace(patch, status="no-effect", detail=NO_EFFECT)


def _possible_readers(plan: Plan, trees: Sequence[Tree], files: Sequence[str]) -> list[Unit]:
    """The units that may include one of `files`. Those that are known to do so come first."""
    codes = [(Code(replace(plan.sources, fork=tree)), tree) for tree in trees]
    sure, unsure = [], []
    for unit in plan.units:
        if not all(unit.source in code.paths for code, _ in codes):
            continue
        reaches = [(code.reach([unit.source], unit.include, unit.flags), t) for code, t in codes]
        if any(tree.resolve(path) in files for reach, tree in reaches for path in reach.files):
            sure.append(unit)
        elif any(reach.unknown for reach, _ in reaches) or any(
            f.startswith(_PATH_FLAGS) for f in unit.flags
        ):
            unsure.append(unit)
        else:
            log.debug("%s is not preprocessed, because it includes no patched file", unit.source)
    return sure + unsure
