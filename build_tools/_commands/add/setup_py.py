"""Reads what a fork builds by running its setup.py with stub modules and stub tools."""

import json
import os
import posixpath
import shutil
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from build_tools._commands.add.context import AddContext
from build_tools._commands.add.flags import NO_HALF_MACROS, linked_libraries, translate
from build_tools._commands.add.fork_build import (
    WHEEL_FOLDER,
    BuildPaths,
    Compilation,
    Extension,
    ForkBuild,
)
from build_tools._commands.add.machine import Supplies
from build_tools._commands.add.scratch import CHILDREN, Scratch
from build_tools._commands.add.started import started_scripts
from build_tools._plan.units import LANGUAGES
from build_tools._util import BuildError, InputError, listing

BY_HAND = "Or write the recipe yourself, as docs/recipes.md shows."


def read_setup_py(scratch: Scratch, context: AddContext) -> ForkBuild:
    notes = context.notes
    tools = scratch.stub_tools("toolkit", context.forks.tool_outputs(context.cuda))
    own_variables = {*scratch.environment({}), "KERNEL_WHEELS_CUDA", *context.forks.home_variables}
    recorded = _record(scratch, context, tools)
    paths = BuildPaths(scratch.root, Path(recorded["cwd"]))
    env_read = tuple(name for name in recorded["env_read"] if name not in own_variables)
    if hidden := [n for n in env_read if n in os.environ and n not in context.variables]:
        notes.append(f"setup.py did not see your {listing(hidden)}; --env NAME=VALUE passes one")
    if recorded.get("entry_points") or recorded.get("scripts"):
        notes.append("the fork's scripts and entry points are left out of the wheel")
    for command, failure in recorded["failures"].items():
        cause = failure.replace(f"{scratch.root}/", "").replace(f"{scratch.folder}/", "")
        notes.append(f"not checked: which files {command} adds to the wheel. It failed: {cause}")
    requires = recorded.get("install_requires") or ()
    built = [e for e in recorded["extensions"] if e["sources"]]
    return ForkBuild(
        origin="setup.py",
        extensions=tuple(_extension(e, recorded["common_nvcc_flags"], paths, notes) for e in built),
        unbuilt=tuple(e["name"] for e in recorded["extensions"] if not e["sources"]),
        metadata=recorded["metadata"],
        requires=tuple(requires.splitlines() if isinstance(requires, str) else requires),
        packages=dict(_packages(recorded, paths)),
        env_read=env_read,
        asked_for_gpu=any(scratch.events("asked_for_gpu")),
        module_files=tuple(recorded["module_files"].values()),
        wheel_files=_take_wheel_files(scratch),
        scripts=tuple(started_scripts(scratch)),
    )


def _record(scratch: Scratch, context: AddContext, tools: Path) -> dict[str, Any]:
    out, supplies = scratch.folder / "recorded.json", Supplies(scratch, context)
    command = [sys.executable, CHILDREN / "record.py", out, scratch.root / WHEEL_FOLDER]
    while True:
        env = scratch.environment(supplies.machine(tools.parent), tools)
        env |= dict.fromkeys(context.forks.home_variables, str(tools.parent)) | context.variables
        out.unlink(missing_ok=True)
        output = scratch.run("setup.py", list(map(str, command)), env)
        recorded: dict[str, Any] = json.loads(out.read_bytes()) if out.exists() else {}
        is_whole = "extensions" in recorded and not recorded["failures"]
        if is_whole or not supplies.retry(recorded.get("missing")):
            break
    if "extensions" not in recorded:
        read = listing(recorded.get("env_read") or (), 20)
        advice = f"It read {read}; --env NAME=VALUE sets one. " if read else ""
        raise BuildError(f"the fork's setup.py failed:\n{output}\n{advice}{BY_HAND}")
    if supplies.stubs:
        context.notes.append(f"setup.py imports {listing(supplies.stubs)}, which got a stub")
    return recorded


def _take_wheel_files(scratch: Scratch) -> dict[str, bytes]:
    top = scratch.root / WHEEL_FOLDER
    paths = (Path(f, name) for f, _, names in os.walk(top, followlinks=True) for name in names)
    files = {p.relative_to(top).as_posix(): scratch.content(p) for p in paths if p.is_file()}
    shutil.rmtree(top, ignore_errors=True)
    return dict(sorted(files.items()))


def _extension(
    recorded: Mapping[str, Any], common_flags: list[str], paths: BuildPaths, notes: list[str]
) -> Extension:
    name, given = recorded["name"], recorded["extra_compile_args"]
    words = [f"-I{folder}" for folder in recorded["include_dirs"]]
    for macro, *value in recorded["define_macros"]:
        words.append(f"-D{macro}" if value in ([], [None]) else f"-D{macro}={value[0]}")
    words += [f"-U{macro}" for macro in recorded["undef_macros"]]
    host, device = (
        given.get(key, []) if isinstance(given, dict) else given for key in ("cxx", "nvcc")
    )
    defaults = [f"-D{macro}" for macro in NO_HALF_MACROS if f"-D{macro}" in common_flags]
    settings = {
        False: translate([*words, *map(str, host)], False, paths, notes, resplit=True),
        True: translate([*defaults, *words, *map(str, device)], True, paths, notes, resplit=True),
    }
    units = []
    for path in dict.fromkeys(recorded["sources"]):
        source, ending = paths.in_fork(path), posixpath.splitext(path)[1]
        if source is None or not (paths.root / source).is_file():
            raise InputError(
                f"setup.py compiles {source or path} for {name}, but the fork has no such file. "
                "An sdist may lack files that its repository has; try --git."
            )
        if ending not in LANGUAGES:
            raise InputError(f"setup.py compiles {source} for {name}, which is not C, C++ or CUDA")
        on_device = LANGUAGES[ending] == "device"
        units.append(Compilation(source, on_device, settings[on_device]))
    if recorded["extra_objects"]:
        notes.append(f"{name} links {listing(recorded['extra_objects'], 3)}, which is left out")
    links = [*(f"-l{n}" for n in recorded["libraries"]), *map(str, recorded["extra_link_args"])]
    return Extension(name, tuple(units), linked_libraries(links))


def _packages(recorded: Mapping[str, Any], paths: BuildPaths) -> Iterator[tuple[str, str]]:
    """Top-level names only: a package ships with everything in its folder."""
    folders = recorded.get("package_dir") or {}
    named = [(name, "") for name in recorded.get("packages") or ()]
    for name, ending in [*named, *((name, ".py") for name in recorded.get("py_modules") or ())]:
        top = name.replace("/", ".").partition(".")[0]
        ending = ending if top == name else ""
        path = paths.in_fork(folders.get(top) or posixpath.join(folders.get("", ""), top + ending))
        if top.isidentifier() and path and (paths.root / path).exists():
            yield top, path
