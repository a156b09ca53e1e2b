"""Builds a recipe from working checkouts, and makes its packages importable."""

import os
import platform
import tempfile
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from build_tools._commands.develop.checkouts import Places, find_checkouts
from build_tools._commands.develop.editable import is_installed, write_editable
from build_tools._commands.develop.result import DevelopResult
from build_tools._commands.develop.unchanged import EVERYTHING, stamp_of
from build_tools._commands.install.installer import Installer, install_command, install_file
from build_tools._commands.install.machine import find_python
from build_tools._commands.options import Options
from build_tools._recipe import values
from build_tools._recipe.model import Recipe
from build_tools._recipe.write import plain
from build_tools._sources.local import WORK_FOLDER
from build_tools._util import Reporter, log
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
    checkouts, work = find_checkouts(recipe, places), recipe.workspace / WORK_FOLDER
    folder, cache = work / f"{recipe.name}+develop", options.open_cache(reporter)
    own = [(checkout.folder, checkout.selection) for checkout in checkouts.values()]
    own += [(recipe.folder / name, EVERYTHING) for name in ("binding", "python")]
    own += [
        (recipe.patch_folder, EVERYTHING),
        (recipe.folder / (recipe.wheel.smoke or "smoke"), EVERYTHING),
    ]
    files = (
        p
        for p in (*recipe.folder.iterdir(), recipe.folder / (recipe.wheel.fakes or "fakes.py"))
        if p.is_file()
    )
    inputs = stamp_of(own, sorted(files))
    variables = {name: text for name, text in environment.items() if _chooses_archs(name)}
    # A restart or a change of packages may bring other devices, another driver or another torch.
    packages = stamp_of((), Path(python).parents[1].glob("lib*/python*/*-packages/torch"))
    boot = Path("/proc/sys/kernel/random/boot_id")
    started = boot.read_text() if boot.exists() else ""
    machine = fingerprint(platform.node(), started, python, packages.digest, variables)
    choices = (plain(recipe), asdict(options), {n: c.folder for n, c in checkouts.items()}, debug)
    key = fingerprint(choices, machine, inputs.digest, tool_fingerprint())
    last: dict[str, Any] = read_checked_json(folder / "state.json") or {}
    if last.get("key") == key and last["outputs"] == _outputs(folder, last["log"]):
        log.debug("nothing is built, because no input has changed since the last run")
        return DevelopResult.from_json(last["result"])
    from build_tools._commands.develop.compile import Developer  # slow to import

    if not (work / ".gitignore").exists():
        write_whole(work / ".gitignore", b"*\n")
    with cache.locked("locks", fingerprint(folder)):
        folder.mkdir(exist_ok=True)
        (folder / "state.json").unlink(missing_ok=True)
        developer = Developer(recipe, checkouts, folder, options, cache)
        result, build_log, is_pinned = developer.run(debug, python, machine, jobs, environment)
        if inputs.is_reliable and is_pinned and options.reuse != "none":
            state = {"key": key, "log": str(build_log), "result": result.as_json()}
            write_checked_json(
                folder / "state.json", state | {"outputs": _outputs(folder, build_log)}
            )
    return result


def _chooses_archs(variable: str) -> bool:
    return variable.endswith(("VISIBLE_DEVICES", "ARCH", "ARCHS", "ARCH_LIST", "ARCHITECTURES"))


def _outputs(folder: Path, build_log: Path | str) -> str:
    """With the log, since editors and debuggers need the build's folder too."""
    return stamp_of([(folder / "site", EVERYTHING)], [Path(build_log)]).digest
