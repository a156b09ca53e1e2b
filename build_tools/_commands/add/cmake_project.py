"""Configures a CMake fork with a stub of torch's package, to get its `compile_commands.json`."""

import re
import sys
from dataclasses import replace
from pathlib import Path

from build_tools._build import provision
from build_tools._commands.add import compile_commands
from build_tools._commands.add.cmake_downloads import Download, downloads, pin_download
from build_tools._commands.add.context import AddContext
from build_tools._commands.add.fork_build import CMakeCall
from build_tools._commands.add.grouping import known_targets
from build_tools._commands.add.machine import Supplies
from build_tools._commands.add.scratch import Scratch
from build_tools._recipe.model import LibrarySettings, Recipe
from build_tools._util import BuildError, FetchError, InputError

_PACKAGES = Path(__file__).parent / "cmake"
_OF_THE_MACHINE = re.compile(r"^CMAKE_.*(COMPILER|LAUNCHER|JOB_POOL|TOOLCHAIN|OUTPUT_DIRECTORY)")


def configure(scratch: Scratch, project: CMakeCall, blank: Recipe, context: AddContext) -> Path:
    import cmake
    import ninja

    # CMake tests its compilers, so they must be real. `build` will reuse the same ones.
    has_cuda = any(path.endswith(".cu") for path in scratch.tree.files)
    backend = "cuda" if has_cuda and context.choices.backend == "cuda" else "cpu"
    recipe = replace(blank, library=LibrarySettings(module="_", backend=backend))
    provision.require_buildable_cache(context.cache)
    pinned = provision.pin(recipe, context.cuda if backend == "cuda" else None, None, context.cache)
    compilers = provision.provisioned(recipe, pinned, context.cache).compilers
    build = scratch.folder / "build"
    settings: dict[str, object] = {
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_EXPORT_COMPILE_COMMANDS": "ON",
        "CMAKE_MAKE_PROGRAM": Path(ninja.BIN_DIR, "ninja"),
        "CMAKE_C_COMPILER": compilers.cc,
        "CMAKE_CXX_COMPILER": compilers.cxx,
        "CMAKE_CXX_SCAN_FOR_MODULES": "OFF",
        "CMAKE_POLICY_VERSION_MINIMUM": "3.5",
        "FETCHCONTENT_FULLY_DISCONNECTED": "ON",
        "FETCHCONTENT_SOURCE_DIR_PYBIND11": _PACKAGES / "pybind11",
        "Python_EXECUTABLE": sys.executable,
        "Python3_EXECUTABLE": sys.executable,
        "Torch_DIR": _PACKAGES,
        "pybind11_DIR": _PACKAGES,
    }
    if compilers.device:
        archs = known_targets(context.arch_names, backend, context.cuda, [])
        settings |= context.forks.cmake_settings(compilers, archs)
    # `--env` also sets CMake options, because those are how a CMake project is configured.
    own = {
        n: v
        for n, v in project.options.items()
        if not _OF_THE_MACHINE.search(n) and not _is_stub(v, scratch)
    }
    settings = {**own, **settings} | {n: own[n] for n in own if "ARCH" in n and not context.archs}
    for name, value in context.choices.env.items():
        settings[name] = (
            scratch.root / value if name.startswith("FETCHCONTENT_SOURCE_DIR") else value
        )
    trace, query = (
        scratch.folder / "trace",
        build / compile_commands.FILE_API / "query/codemodel-v2",
    )
    query.parent.mkdir(parents=True)
    query.touch()
    program = Path(cmake.CMAKE_BIN_DIR, "cmake")
    toolkit = compilers.device and compilers.device.parent.parent
    supplies = Supplies(scratch, context, ["pybind11"])
    command: list[str | Path] = [program, "-GNinja", "--no-warn-unused-cli", "-Wno-dev"]
    command += ["--trace-expand", "--trace-format=json-v1", f"--trace-redirect={trace}"]
    database = build / "compile_commands.json"
    while True:
        env = scratch.environment(supplies.machine(toolkit))
        env |= {"KERNEL_WHEELS_TORCH": context.torch} | context.variables
        defines = [f"-D{name}={value}" for name, value in settings.items()]
        database.unlink(missing_ok=True)
        output = scratch.run("CMake", [*command, *defines, "-S", project.source, "-B", build], env)
        is_whole = database.exists() and (build / "build.ninja").exists()
        if not is_whole and supplies.retry():
            continue
        commands = database.read_text(errors="replace") if is_whole else ""
        waiting = list(downloads(trace, settings))
        needed = (d for d in waiting if not is_whole or f"/{d.name.lower()}-src" in commands)
        if (download := next(needed, None)) is None:
            break
        settings[download.variable] = _fetched(download, scratch, blank, context)
    context.notes.extend(
        f"CMake would download {download.name}, but no unit's command names it"
        for download in waiting
    )
    if not is_whole:
        raise BuildError(
            f"CMake could not configure the fork:\n{output}\nConfigure it yourself with "
            "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON, and pass the result with --compile-commands."
        )
    return database


def _fetched(download: Download, scratch: Scratch, blank: Recipe, context: AddContext) -> Path:
    advice = (
        f"{download.advice} If the modules do not need it, switch it off with the fork's own "
        "option, as in --env BUILD_TESTING=OFF."
    )
    if not download.can_be_pinned:
        raise BuildError(advice)
    context.cache.reporter.note(f"pinning {download.name}, which the fork's CMake files download")
    try:
        settings, tree = pin_download(download, blank, context.cache)
    except (FetchError, InputError) as error:
        raise BuildError(f"{error}\n{advice}") from error
    if "PATCH_COMMAND" in download.given:
        context.notes.append(
            f"the PATCH_COMMAND of {download.name} is not run. Put its change in "
            f"patches/{blank.name}/{download.source_name}/."
        )
    return scratch.add_source(download.source_name, settings, tree)


def _is_stub(value: str, scratch: Scratch) -> bool:
    """Whether it is a path that setup.py got from the simulated machine."""
    return "/not-installed" in value or f"{scratch.folder}/toolkit" in value
