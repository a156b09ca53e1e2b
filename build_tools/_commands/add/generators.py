"""Turns the fork's scripts that its build started into `[[generate]]`, where that is proven right.

Each is run again as `build` would run it. One that then writes other files stays out, and what it
wrote goes into the patch.
"""

import functools
import importlib.metadata
import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace

import tomlkit
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from build_tools._build.generate.run import GenerateError, generate
from build_tools._commands.add.context import AddContext
from build_tools._commands.add.fork_build import WHEEL_FOLDER, ForkBuild
from build_tools._plan.model import Generated
from build_tools._recipe.model import GenerateSettings, Recipe
from build_tools._sources.tree import Tree
from build_tools._util import ToolchainError, listing


def proven_generators(
    blank: Recipe, tree: Tree, build: ForkBuild, context: AddContext
) -> tuple[GenerateSettings, ...]:
    waiting = list(build.scripts) if build.written or build.wheel_files else []
    setup, left_out = _folders_first(tree, build), list[str]()
    while waiting:
        recipe = replace(blank, generate=tuple(waiting))
        try:
            result, generation = generate(recipe, tree, context.cache)
        except GenerateError as error:
            failed = waiting[error.index]
            package = error.missing_module and package_with(error.missing_module, tree)
            if package and package not in failed.requires:
                waiting[error.index] = replace(failed, requires=(*failed.requires, package))
            elif setup and not error.missing_module and setup not in waiting:
                waiting.insert(error.index, setup)
            else:
                left_out.append(f"`{shlex.join(waiting.pop(error.index).run)}` fails on its own")
            continue
        except ToolchainError as error:
            left_out.append(f"{listing([r for c in waiting for r in c.requires])}: {error}")
            waiting = [command for command in waiting if not command.requires]
            continue
        steps = list(zip(waiting, generation.steps, strict=True))
        if wrong := next((c for c, step in steps if _differs(step, result, tree, build)), None):
            left_out.append(f"`{shlex.join(wrong.run)}` writes other files on its own")
            waiting.remove(wrong)
            continue
        useful = [command for command, step in steps if step.files or command == setup]
        if useful == waiting != [setup]:
            break
        waiting = [] if useful == [setup] else useful
    if build.written:
        context.notes.extend(f"not taken for [[generate]]: {reason}" for reason in left_out)
    return tuple(waiting)


def _differs(step: Generated, result: Tree, pristine: Tree, build: ForkBuild) -> bool:
    """Whether a command left any file otherwise than the fork's own build did."""

    def recorded(path: str) -> bytes | None:
        if path.startswith(f"{WHEEL_FOLDER}/"):
            return build.wheel_files.get(path.removeprefix(f"{WHEEL_FOLDER}/"))
        return build.written.get(path, pristine.read(path) if path in pristine.file_set else None)

    return any(p in result.file_set and result.read(p) != recorded(p) for p in step.files)


def _folders_first(tree: Tree, build: ForkBuild) -> GenerateSettings | None:
    """A setup.py often makes the folder that its generator writes to."""
    paths = (*build.written, *(f"{WHEEL_FOLDER}/{name}" for name in build.wheel_files))
    folders = {posixpath.dirname(path) or "." for path in paths} - tree.folders
    named = [posixpath.join(c.cwd, w.rpartition("=")[2]) for c in build.scripts for w in c.run]
    if not any(posixpath.normpath(path).startswith(WHEEL_FOLDER) for path in named):
        folders = {folder for folder in folders if not folder.startswith(WHEEL_FOLDER)}
    kept = sorted(folder for folder in folders if not folder.endswith(".egg-info"))
    return GenerateSettings(run=("mkdir", "-p", *kept)) if kept else None


def package_with(module: str, tree: Tree) -> str | None:
    """Its likely name on conda-forge. A script that needs torch is no generator of ours."""
    if module == "torch" or any(f"/{module}/" in f"/{p.removesuffix('.py')}/" for p in tree.files):
        return None
    wanted = canonicalize_name(module)
    pattern = rf"(py(thon-)?)?{re.escape(wanted)}"
    declared = (name for name in _build_requirements(tree) if re.fullmatch(pattern, name))
    return next(declared, None) or canonicalize_name(_installed().get(module, [wanted])[0])


@functools.cache
def _installed() -> dict[str, Sequence[str]]:
    return dict(importlib.metadata.packages_distributions())


def _build_requirements(tree: Tree) -> Iterator[str]:
    try:
        document = tomlkit.parse(tree.read("pyproject.toml")).unwrap()
        yield from (
            canonicalize_name(Requirement(r).name) for r in document["build-system"]["requires"]
        )
    except (OSError, ValueError, KeyError, TypeError, InvalidRequirement):
        return
