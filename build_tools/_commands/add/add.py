"""Writes a recipe, its lock and a pyproject.toml for a fork."""

import contextlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from build_tools._commands.add import submodule
from build_tools._commands.add.context import AddContext, context_for, without_secrets
from build_tools._commands.add.options import AddOptions
from build_tools._commands.add.propose import propose
from build_tools._commands.add.pyproject import pyproject_for
from build_tools._commands.add.read_build import read_build, warn_of_scripts
from build_tools._commands.add.report import AddReport
from build_tools._commands.add.source import Pinned, pin_source
from build_tools._commands.build.locking import LockKeeper
from build_tools._commands.options import Options
from build_tools._patches.patchfile import Patch, series_paths
from build_tools._recipe import values
from build_tools._recipe.lock import lock_content
from build_tools._recipe.model import (
    FORMAT,
    LibrarySettings,
    Recipe,
    SourceSettings,
    ToolchainSettings,
    WheelSettings,
)
from build_tools._util import InputError, Reporter, ToolchainError, listing
from build_tools._util.files import require_writable, write_whole

_recipe_name = values.shaped(r"[A-Za-z0-9]([\w.-]{0,98}[A-Za-z0-9])?", "a name such as my_fork")


def add(
    name: str,
    choices: AddOptions,
    options: Options | None = None,
    *,
    workspace: str | os.PathLike[str] = ".",
    reporter: Reporter | None = None,
) -> AddReport:
    """Runs the fork's build scripts. `options.arch` and `options.cuda` go into the recipe."""
    options, reporter = options or Options(), reporter or Reporter()
    cache, root = options.open_cache(reporter), Path(workspace).resolve()
    context = context_for(choices, options, cache)
    choices = context.choices
    blank = Recipe(
        path=root / "kernels" / values.option("NAME", name, _recipe_name) / "kernel.toml",
        format=FORMAT,
        wheel=WheelSettings(name=name.strip(), version="0"),
        source=SourceSettings(),
        library=LibrarySettings(module="_C", backend="cpu"),
        toolchain=ToolchainSettings(cuda=options.cuda and context.cuda),
    )
    _require_unused_name(blank)

    with reporter.step(f"{blank.name}: sources"):
        pinned = pin_source(choices, blank.folder, cache)
        if choices.submodule:
            submodule.require_free_path(root, blank.folder, pinned.tree.pin["commit"])
    saved = without_secrets(choices.env)
    if unsaved := listing([name for name in choices.env if name not in saved]):
        context.notes.append(f"{unsaved} is not saved. Give it to `bump --read-build` with --env.")
    blank = replace(blank, source=replace(pinned.settings, build_env=saved))
    with reporter.step(f"{blank.name}: the fork's own build"):
        warn_of_scripts(pinned.tree, context)
        build = read_build(blank, pinned.tree, context)
    with reporter.step(f"{blank.name}: recipe"):
        report, series = propose(blank, pinned.tree, build, context)
        files = {} if choices.dry_run else _files(report, series, context)
        _write(files, blank, pinned)
    return replace(report, written=tuple(files), notes=tuple(dict.fromkeys(context.notes)))


def _require_unused_name(blank: Recipe) -> None:
    own = (blank.path, blank.lock_path, *series_paths(blank.patch_folder))
    if taken := next((path for path in own if path.exists()), None):
        raise InputError(f"{taken} exists. Choose another name, or use `bump` to change its pin.")
    require_writable(blank.folder, "the recipe")


def _files(report: AddReport, series: Sequence[Patch], context: AddContext) -> dict[Path, bytes]:
    """The files to write, in order. The recipe is last, so an interrupted run leaves no recipe."""
    plan = report.plan
    keeper = LockKeeper(plan, frozen=False, cache=context.cache, saves=False)
    try:
        keeper.pin_toolchain(plan.recipe)
    except ToolchainError as error:
        context.notes.append(f"the lock has no toolchain until the first build: {error}")
    return {
        **{patch.path: patch.text for patch in series},
        **pyproject_for(plan.recipe, context.notes),
        plan.recipe.lock_path: lock_content(keeper.lock()),
        plan.recipe.path: report.text.encode(errors="surrogateescape"),
    }


def _write(files: Mapping[Path, bytes], blank: Recipe, pinned: Pinned) -> None:
    if not files:
        return
    _require_unused_name(blank)
    new_folders = {folder for path in files for folder in path.parents if not folder.exists()}
    try:
        with contextlib.ExitStack() as stack:
            if blank.source.submodule and pinned.url:
                blank.folder.mkdir(parents=True, exist_ok=True)
                commit = pinned.tree.pin["commit"]
                stack.enter_context(submodule.added(blank.folder, pinned.url, commit))
            for path, content in files.items():
                write_whole(path, content)
    except BaseException:
        for path in (*files, *sorted(new_folders, reverse=True)):
            with contextlib.suppress(OSError):
                (path.rmdir if path in new_folders else path.unlink)()
        raise
