"""Builds a recipe from working checkouts, and makes its packages importable."""

import os
import tempfile
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from build_tools._commands.develop.checkouts import Places, find_checkouts
from build_tools._commands.develop.editable import is_installed, write_editable
from build_tools._commands.develop.result import DevelopResult
from build_tools._commands.develop.unchanged import inputs_stamp, machine_stamp, outputs_stamp
from build_tools._commands.install.installer import Installer, install_command, install_file
from build_tools._commands.install.machine import find_python
from build_tools._commands.options import Options
from build_tools._recipe import values
from build_tools._recipe.model import Recipe
from build_tools._recipe.sources import MAIN
from build_tools._sources.local import WORK_FOLDER
from build_tools._toolchains.platforms import this_platform
from build_tools._util import InputError, Reporter, log
from build_tools._util.files import fingerprint, read_checked_json, write_checked_json, write_whole
from build_tools._util.tool_files import tool_fingerprint


def develop(
    recipe: Recipe,
    options: Options | None = None,
    *,
    sources: Places | None = None,
    debug: bool = False,
    python: str | os.PathLike[str] | None = None,
    installer: Installer = "auto",
    jobs: int | None = None,
    reporter: Reporter | None = None,
) -> DevelopResult:
    """`sources` has a checkout's folder by the source's name, which is "" for the main fork."""
    options, reporter, target = options or Options(), reporter or Reporter(), find_python(python)
    values.option("--installer", installer, values.one_of("auto", "pip", "uv"))
    result = refresh(recipe, options, sources or {}, debug, target, jobs, reporter)
    if not is_installed(recipe, result.site, target):
        with reporter.step(f"{recipe.name}: install"), tempfile.TemporaryDirectory() as scratch:
            wheel = write_editable(recipe, result.site, Path(scratch))
            install_file(
                install_command(target, installer), wheel, "--no-deps", "--force-reinstall"
            )
    return replace(result, python=target)


def refresh(
    recipe: Recipe,
    options: Options,
    places: Places,
    debug: bool,
    python: str,
    jobs: int | None,
    reporter: Reporter,
    environment: Mapping[str, str] = os.environ,
) -> DevelopResult:
    """Brings the folder that the packages are imported from up to date."""
    if options.platform not in (None, this_platform()):
        raise InputError(f"develop builds for this machine, not for {options.platform}. Use build.")
    checkouts, work = find_checkouts(recipe, places), recipe.workspace / WORK_FOLDER
    folder, cache = work / f"{recipe.name}+develop", options.open_cache(reporter)
    if not checkouts[MAIN].folder.exists():
        from build_tools._commands.patch.edit import edit_patches  # slow to import

        edit_patches(recipe, options, reporter=reporter)
    inputs, machine = inputs_stamp(recipe, checkouts.values()), machine_stamp(python, environment)
    key = fingerprint(inputs, machine, asdict(options), debug, tool_fingerprint())
    state, site = folder / "state.json", folder / "site"
    last: dict[str, Any] = read_checked_json(state) or {}
    if last.get("key") == key and last["outputs"] == outputs_stamp(site, Path(last["log"])):
        log.debug("nothing is built, because no input has changed since the last run")
        return DevelopResult.from_json(last["result"])
    from build_tools._commands.develop.compile import Developer  # slow to import

    if not (work / ".gitignore").exists():
        write_whole(work / ".gitignore", b"*\n")
    with cache.locked("locks", fingerprint(folder)):
        folder.mkdir(exist_ok=True)
        state.unlink(missing_ok=True)
        developer = Developer(recipe, checkouts, folder, options, cache)
        done = developer.run(debug, python, machine, jobs, environment)
        if inputs and done.is_pinned and options.reuse != "none":
            last = {"key": key, "log": str(done.log), "result": done.result.as_json()}
            write_checked_json(state, last | {"outputs": outputs_stamp(site, done.log)})
    return done.result
