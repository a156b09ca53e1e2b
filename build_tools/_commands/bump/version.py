"""Keeps two pins from giving two different wheels under one name."""

import time
from collections.abc import Iterator

from packaging.version import Version

from build_tools._commands.bump.fork_build.record import Builds
from build_tools._commands.bump.step import Step
from build_tools._recipe.model import Recipe
from build_tools._recipe.sources import RecipeSource


def next_version(source: RecipeSource, step: Step, builds: Builds | None) -> str:
    recipe = source.recipe
    if source.name or (source.settings.url and step.sha256):
        return recipe.wheel.version
    own = Version(recipe.wheel.version)
    follows_pin = recipe.wheel.version_scheme == "pin"
    if step.sha256:
        return step.new if follows_pin or own == Version(step.old) else recipe.wheel.version
    if not follows_pin or step.commit_time is None or step.old == step.new:
        return recipe.wheel.version
    release = _release(own)
    if builds and Version(release) == Version(_release(Version(builds.old.recipe.wheel.version))):
        release = _release(Version(builds.new.recipe.wheel.version))
    stamp = time.strftime("%Y%m%d%H%M%S", time.gmtime(step.commit_time))
    return f"{release}.post{stamp}" + (f"+{own.local}" if own.local else "")


def _release(version: Version) -> str:
    return version.base_version + "".join(map(str, version.pre or ()))


def version_warnings(source: RecipeSource, after: Recipe, step: Step) -> Iterator[str]:
    old, new = Version(source.recipe.wheel.version), Version(after.wheel.version)
    if step.relation == "same" or (step.old == step.new and not step.sha256):
        return
    if new == old:
        could_follow = after.wheel.version_scheme != "pin" and not (source.name or after.source.url)
        scheme = ', or set wheel.version_scheme = "pin"' if could_follow else ""
        yield (
            f"wheel.version stays {old}, so both pins give a wheel with the same name. "
            f"Before you publish it, use --wheel-version{scheme}."
        )
    elif new < old:
        yield f"wheel.version goes back from {old} to {new}, so pip will not see it as an upgrade."
