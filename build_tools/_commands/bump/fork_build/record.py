"""Records the fork's build at both pins, each as the recipe that `add` would write."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from build_tools._backends import backend_of
from build_tools._commands.add.cmake_source import has_build
from build_tools._commands.add.context import AddContext, context_for
from build_tools._commands.add.fork_build import Extension, ForkBuild
from build_tools._commands.add.options import AddOptions
from build_tools._commands.add.propose import Draft, draft
from build_tools._commands.add.read_build import read_build, warn_of_scripts
from build_tools._commands.bump.drift.compiled import Compiled
from build_tools._commands.bump.drift.moves import Moves
from build_tools._commands.options import Options
from build_tools._plan.units import LANGUAGES
from build_tools._recipe.model import Recipe
from build_tools._recipe.sources import RecipeSource
from build_tools._sources.snapshot import Snapshot
from build_tools._sources.tree import Tree
from build_tools._util import BuildError, Cache, FetchError, InputError, log


@dataclass(frozen=True)
class Builds:
    """Only the extension modules that the recipe builds, and any that it should gain."""

    old: Draft
    new: Draft
    modules: Mapping[str, str]  # the recipe's name for each module of the old pin
    renamed: Mapping[str, str]  # the new pin's name for a module of the old pin, if it differs
    notes: tuple[str, ...]


class NoOldBuildError(Exception):
    """There is nothing to compare the new pin's build with."""


def why_unreadable(source: RecipeSource, fork: Snapshot) -> str | None:
    recipe = source.recipe
    if source.name:
        return "only the main fork's build can be read"
    if not has_build(fork.files):
        return "the fork has no setup.py and no CMakeLists.txt"
    if recipe.library.backend != "cpu" and not backend_of(recipe).forks.usual_archs:
        return f"a fork's build for {recipe.library.backend} cannot be simulated"
    return None


def record_builds(
    own: Compiled,
    old_whole: Snapshot,
    trees: tuple[Callable[[], Tree], Callable[[], Tree]],
    moves: Moves,
    variables: Mapping[str, str],
    cache: Cache,
) -> Builds:
    """Raises `BuildError` or `InputError` if only the new pin's build cannot be read."""
    recipe = own.recipe
    if reason := why_unreadable(RecipeSource(recipe), old_whole):
        raise NoOldBuildError(reason)
    # The recipe's own files, such as binding/, are no part of the fork's build.
    blank = Recipe(
        path=recipe.folder / ".fork" / recipe.name / recipe.path.name,
        format=recipe.format,
        wheel=recipe.wheel,
        source=recipe.source,
        library=recipe.library,
        toolchain=replace(recipe.toolchain, packages=()),
    )
    context = _context(recipe, old_whole, variables, cache)
    try:
        old_tree = trees[0]()
        warn_of_scripts(old_tree, context)
        whole_old = read_build(blank, old_tree, context)
        modules = _match(whole_old, _units_by_module(own), lambda path: path)
        if not modules:
            raise InputError("it compiles none of the recipe's units")
        old = draft(blank, old_tree, _only(whole_old, set(modules)), context)
        # A recipe that has such output in its patch keeps it there.
        is_frozen = bool(old.recipe.generate) and not recipe.generate
        if is_frozen:
            whole_old = replace(whole_old, scripts=())
            old = draft(blank, old_tree, _only(whole_old, set(modules)), context)
    except (BuildError, FetchError, InputError) as error:
        raise NoOldBuildError(f"the old pin's build cannot be read: {error}") from error
    known, context = set(context.notes), replace(context, notes=[])
    new_tree = trees[1]()
    whole_new = read_build(blank, new_tree, context)
    whole_new = replace(whole_new, scripts=()) if is_frozen else whole_new
    ancestors = {e.module: {unit.source for unit in e.units} for e in whole_old.extensions}
    origins = _match(whole_new, ancestors, moves.old_path)
    has_all = len(modules) == len(ancestors)
    names = [extension.module for extension in whole_new.extensions]
    taken = {n for n in names if (origins[n] in modules if n in origins else has_all)}
    if not taken:
        raise InputError(f"it no longer builds {', '.join(modules)}")
    new = draft(blank, new_tree, _only(whole_new, taken), context)
    notes = [note for note in dict.fromkeys(context.notes) if note not in known]
    others = (name for name in names if name not in taken and name not in origins)
    notes += [f"the fork now also builds {name}, which the recipe does not" for name in others]
    renamed = {old_name: n for n, old_name in origins.items() if old_name not in names}
    log.debug("comparing the fork's modules %s with %s", sorted(modules), sorted(taken))
    return Builds(old, new, modules, renamed, tuple(notes))


def _context(
    recipe: Recipe, old: Snapshot, variables: Mapping[str, str], cache: Cache
) -> AddContext:
    backend = recipe.library.backend
    has_device_code = any(LANGUAGES.get(path[path.rfind(".") :]) == "device" for path in old.files)
    if backend == "cpu" and not has_device_code:
        backend = AddOptions.backend  # so that the new pin's first kernels are seen
    env = {**recipe.source.build_env, **variables}
    choices = AddOptions(env=env, backend=backend, torch=recipe.torch_release)
    return context_for(choices, Options(cuda=recipe.toolchain.cuda), cache)


def _units_by_module(compiled: Compiled) -> dict[str, set[str]]:
    units: dict[str, set[str]] = {}
    for group, paths in zip(compiled.groups, compiled.units, strict=True):
        units.setdefault(group.module or compiled.recipe.library.module, set()).update(paths)
    return units


def _match(
    build: ForkBuild, others: Mapping[str, set[str]], old_path: Callable[[str], str | None]
) -> dict[str, str]:
    """Pairs modules by name, and then those that are left by the units that they share."""
    pairs = {e.module: e.module for e in build.extensions if e.module in others}

    def shared(extension: Extension, name: str) -> int:
        return sum(old_path(unit.source) in others[name] for unit in extension.units)

    scores = ((shared(e, name), e.module, name) for e in build.extensions for name in others)
    for count, module, name in sorted(scores, key=lambda row: (-row[0], row)):
        if count and module not in pairs and name not in pairs.values():
            pairs[module] = name
    return pairs


def _only(build: ForkBuild, modules: set[str]) -> ForkBuild:
    return replace(build, extensions=tuple(e for e in build.extensions if e.module in modules))
