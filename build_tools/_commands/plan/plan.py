"""From a recipe to a plan: fetch, patch, generate, select."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace

from build_tools._backends import backend_of
from build_tools._commands.options import Options
from build_tools._commands.plan.own_files import with_own_files
from build_tools._patches.apply import PatchResult, apply_all, require_unblocked
from build_tools._patches.patchfile import Series, read_series
from build_tools._plan.make import make_plan
from build_tools._plan.model import Generation, Plan, Sources
from build_tools._plan.request import Request, make_request
from build_tools._recipe import values
from build_tools._recipe.model import Recipe
from build_tools._sources.fetch import pristine_tree
from build_tools._sources.tree import Tree
from build_tools._util import BuildError, Cache, InputError, Reporter


@dataclass(frozen=True)
class Planned:
    plan: Plan
    pristine: Tree | None  # None in an sdist, which has only the patched fork
    series: Series
    applied: tuple[PatchResult, ...]  # before the plan checked their effect
    cache: Cache | None = None

    def tree_without(self, name: str) -> Tree | None:
        if self.pristine is None or self.cache is None:
            return None
        recipe = self.plan.recipe
        others = [patch for patch in self.series if patch.name_in(recipe) != name]
        tree, results = apply_all(recipe, self.pristine, others)
        if any(result.blocks for result in results):
            return None
        try:
            return with_generated(recipe, tree, self.cache)[0]
        except BuildError:
            return None


def fetch(
    recipe: Recipe, options: Options | None = None, *, reporter: Reporter | None = None
) -> Tree:
    """The fork as pinned, with its further sources, from the cache if it is there."""
    return pristine_tree(recipe, (options or Options()).open_cache(reporter or Reporter()))


def apply_patches(
    recipe: Recipe, tree: Tree, *, reporter: Reporter | None = None
) -> tuple[Tree, tuple[PatchResult, ...]]:
    """`tree` with the recipe's patches, and what became of each. No file is changed."""
    return apply_all(recipe, tree, read_series(recipe, reporter or Reporter()))


def plan(
    recipe: Recipe, options: Options | None = None, *, reporter: Reporter | None = None
) -> Plan:
    """What a build would compile, and why. It needs no compiler and writes no lock."""
    return prepare(recipe, options or Options(), reporter or Reporter()).plan


def prepare(
    recipe: Recipe,
    options: Options,
    reporter: Reporter,
    environment: Mapping[str, str] = os.environ,
) -> Planned:
    request = request_for(recipe, options, environment)  # first: a bad option costs no download
    series = read_series(recipe, reporter)
    own = _own_files(recipe)  # read with the recipe, not after a long download
    cache = options.open_cache(reporter)
    pristine, reuses = pristine_tree(recipe, cache), options.reuse != "none"
    return plan_from(recipe, request, pristine, series, cache, own, reuses)


def _own_files(recipe: Recipe) -> Sources:
    return with_own_files(recipe, Tree(recipe.folder))


def with_generated(
    recipe: Recipe, patched: Tree, cache: Cache, reuses: bool = True
) -> tuple[Tree, Generation]:
    if not recipe.generate:
        return patched, Generation()
    from build_tools._build.generate.run import generate  # slow to import

    return generate(recipe, patched, cache, reuses)


def plan_from(
    recipe: Recipe,
    request: Request,
    pristine: Tree,
    series: Series,
    cache: Cache,
    own: Sources | None = None,
    reuses: bool = True,
) -> Planned:
    patched, results = apply_all(recipe, pristine, series)
    sources = own or _own_files(recipe)
    try:
        fork, generation = with_generated(recipe, patched, cache, reuses)
        sources = replace(sources, fork=fork, generation=generation)
        made = make_plan(recipe, sources, results, request)
        return Planned(made, pristine, series, results, cache)
    except (InputError, BuildError):
        require_unblocked(results)  # a patch that failed is the likelier cause
        raise


def request_for(
    recipe: Recipe, options: Options, environment: Mapping[str, str] = os.environ
) -> Request:
    values.option("--toolchain", options.toolchain, values.one_of("auto", "provisioned", "system"))
    values.option("--reuse", options.reuse, values.one_of("wheels", "objects", "none"))
    installed = options.toolchain == "system" and backend_of(recipe).toolchains.machine_toolkit()
    if installed and options.cuda not in (None, installed):
        raise InputError(f"--cuda is {options.cuda}, but this machine's nvcc is CUDA {installed}")
    return make_request(
        recipe,
        arch=options.arch,
        cuda_version=installed or options.cuda,
        policy=options.policy,
        features=options.features,
        environment=environment,
        label=options.label,
        platform=options.platform,
    )
