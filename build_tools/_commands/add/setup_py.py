"""Reads what a fork builds by running its setup.py with stub modules and stub tools."""

import json
import os
import posixpath
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from build_tools._backends import backend_named
from build_tools._backends.parse import parse_targets
from build_tools._commands.add.cmake_source import read_call
from build_tools._commands.add.context import AddContext
from build_tools._commands.add.flags import NO_HALF_MACROS, translate
from build_tools._commands.add.fork_build import (
    WHEEL_FOLDER,
    BuildPaths,
    Compilation,
    CompileSettings,
    Extension,
    ForkBuild,
)
from build_tools._commands.add.linking import with_links
from build_tools._commands.add.machine import Supplies
from build_tools._commands.add.scratch import CHILDREN, Scratch
from build_tools._commands.add.started import started_scripts
from build_tools._plan.units import LANGUAGES
from build_tools._util import BuildError, InputError, listing, log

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
    built = (
        _extension(e, recorded, scratch, context) for e in recorded["extensions"] if e["sources"]
    )
    cmake = recorded["cmake"]
    return ForkBuild(
        origin="setup.py",
        extensions=tuple(built),
        unbuilt=tuple(e["name"] for e in recorded["extensions"] if not e["sources"]),
        metadata=recorded["metadata"],
        requires=tuple(requires.splitlines() if isinstance(requires, str) else requires),
        packages=dict(_packages(recorded, paths)),
        env_read=env_read,
        asked_for_gpu=any(scratch.events("asked_for_gpu")),
        module_files=tuple(recorded["module_files"].values()),
        wheel_files=_take_wheel_files(scratch),
        cmake=cmake and read_call(cmake["words"], replace(paths, cwd=Path(cmake["cwd"]))),
        scripts=tuple(started_scripts(scratch)),
    )


def _record(scratch: Scratch, context: AddContext, tools: Path) -> dict[str, Any]:
    out, supplies = scratch.folder / "recorded.json", Supplies(scratch, context)
    command = [sys.executable, CHILDREN / "record.py", out, scratch.root / WHEEL_FOLDER]
    compilers = [scratch.stub_tools("host", dict.fromkeys(("cc", "c++", "gcc", "g++")))]
    while True:
        env = scratch.environment(supplies.machine(tools.parent), tools, *compilers)
        env |= dict.fromkeys(context.forks.home_variables, str(tools.parent)) | context.variables
        out.unlink(missing_ok=True)
        output = scratch.run("setup.py", list(map(str, command)), env)
        recorded: dict[str, Any] = json.loads(out.read_bytes()) if out.exists() else {}
        is_whole = "extensions" in recorded and not recorded["failures"]
        if supplies.add_hipify():
            log.debug("running setup.py again with torch's real hipify, which it imports")
        elif is_whole or not supplies.retry(recorded.get("missing")):
            if "extensions" in recorded or not (compilers and scratch.events("compiled")):
                break
            log.debug("running setup.py again with real compilers: it may run what it compiles")
            compilers = []
        scratch.fill()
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
    own: Mapping[str, Any], recorded: Mapping[str, Any], scratch: Scratch, context: AddContext
) -> Extension:
    paths, notes = BuildPaths(scratch.root, Path(recorded["cwd"])), context.notes
    name, given = own["name"], own["extra_compile_args"]
    words = _words(own["include_dirs"], own["define_macros"])
    words += [f"-U{macro}" for macro in own["undef_macros"]]
    host, device = (
        given.get(key, []) if isinstance(given, dict) else given for key in ("cxx", "nvcc")
    )
    if isinstance(given, dict):
        device = context.forks.device_flags(list(map(str, device)))
    defaults = [f"-D{n}" for n in NO_HALF_MACROS if f"-D{n}" in recorded["common_nvcc_flags"]]
    on_device = translate([*defaults, *words, *map(str, device)], True, paths, notes, resplit=True)
    settings = {
        False: translate([*words, *map(str, host)], False, paths, notes, resplit=True),
        True: replace(on_device, archs=on_device.archs or _listed_archs(recorded["env"], context)),
    }
    units = list(_units(name, own["sources"], settings, paths))
    # setuptools links each of these into every extension.
    for library, about in recorded["static_libraries"].items():
        flags = _words(about.get("include_dirs") or (), about.get("macros") or ())
        plain = translate([*flags, *(about.get("cflags") or ())], False, paths, notes, resplit=True)
        units += _units(library, about.get("sources", ()), {**settings, False: plain}, paths)
    links = [
        *own["extra_objects"],
        *(f"-L{folder}" for folder in own["library_dirs"]),
        *(f"-l{n}" for n in own["libraries"] if n not in recorded["static_libraries"]),
        *map(str, own["extra_link_args"]),
    ]
    hipify = context.forks.hipifies and own["is_cuda_extension"]
    return with_links(
        Extension(name, tuple(units), hipify=hipify), links, paths, scratch.tree, notes
    )


def _words(folders: Sequence[str], macros: Sequence[Sequence[str | None]]) -> list[str]:
    defines = (n if value in ([], [None]) else f"{n}={value[0]}" for n, *value in macros)
    return [*(f"-I{folder}" for folder in folders), *(f"-D{define}" for define in defines)]


def _listed_archs(env: Mapping[str, str], context: AddContext) -> tuple[str, ...]:
    """torch takes them from a variable if the flags name none, and the script may have set it."""
    backend = context.device_backend
    variable = next(filter(env.get, backend_named(backend).targets.variables), "")
    listed = env.get(variable, "")
    if context.archs and listed == context.variables.get(variable):
        return ()
    try:
        return tuple(map(str, parse_targets(listed, backend)))
    except InputError as error:
        context.notes.append(f"the fork's {variable} is left out: {error}")
        return ()


def _units(
    name: str, sources: Sequence[str], settings: Mapping[bool, CompileSettings], paths: BuildPaths
) -> Iterator[Compilation]:
    for path in dict.fromkeys(sources):
        source, ending = paths.in_fork(path), posixpath.splitext(path)[1]
        if source is None or not (paths.root / source).is_file():
            raise InputError(
                f"setup.py compiles {source or path} for {name}, but the fork has no such file. "
                "An sdist may lack files that its repository has; try --git."
            )
        if ending not in LANGUAGES:
            raise InputError(f"setup.py compiles {source} for {name}, which is not C, C++ or CUDA")
        on_device = LANGUAGES[ending] == "device"
        yield Compilation(source, on_device, settings[on_device])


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
