"""Chooses the most portable ABI that a fork fits."""

from collections.abc import Callable
from dataclasses import replace

from build_tools._commands.add.context import AddContext
from build_tools._commands.add.live_code import live_code
from build_tools._commands.add.obstacles import Obstacle, find_obstacles
from build_tools._commands.add.options import AddOptions
from build_tools._commands.add.verdict import Verdict
from build_tools._plan.model import Plan
from build_tools._recipe.model import LIBTORCH_BACKENDS, Recipe
from build_tools._sources.history import LATEST
from build_tools._sources.releases import Releases
from build_tools._toolchains import libtorch
from build_tools._util import Cache, log


def choose_abi(
    draft: Recipe, plan_of: Callable[[Recipe], Plan], context: AddContext
) -> tuple[Recipe, Verdict]:
    obstacles = find_obstacles(live_code(plan_of(draft)))
    return _with_abi(draft, obstacles, context.choices, context.cache), Verdict(obstacles)


def _with_abi(
    recipe: Recipe, obstacles: tuple[Obstacle, ...], choices: AddOptions, cache: Cache
) -> Recipe:
    needs_aten = any(not obstacle.needs_python for obstacle in obstacles)
    is_possible = recipe.library.backend in LIBTORCH_BACKENDS
    if choices.abi == "stable" or (choices.abi == "auto" and not (needs_aten and is_possible)):
        minor = ".".join((choices.torch or recipe.wheel.torch).split(".")[:2])
        why = "libtorch is not allowed" if needs_aten else "the bridge has the torch APIs in use"
        log.debug("choosing the stable ABI, because %s", why)
        return replace(recipe, wheel=replace(recipe.wheel, torch=minor))
    release = (
        choices.torch or libtorch.installed_release() or Releases("torch", cache).resolve(LATEST)
    )
    why = "the fork uses APIs that the bridge lacks" if choices.abi == "auto" else "of --abi"
    log.debug("choosing the libtorch ABI with torch %s, because %s", release, why)
    wheel = replace(recipe.wheel, torch=release)
    return replace(recipe, wheel=wheel, library=replace(recipe.library, abi="libtorch"))
