"""Configures a CMake fork with a stub of torch's package, to get its `compile_commands.json`."""

import sys
from dataclasses import replace
from pathlib import Path

from build_tools._build import provision
from build_tools._commands.add.context import AddContext
from build_tools._commands.add.grouping import known_targets
from build_tools._commands.add.machine import Supplies
from build_tools._commands.add.scratch import Scratch
from build_tools._recipe.model import LibrarySettings, Recipe
from build_tools._util import BuildError

_PACKAGES = Path(__file__).parent / "cmake"


def configure(scratch: Scratch, blank: Recipe, context: AddContext) -> Path:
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
        "Python_EXECUTABLE": sys.executable,
        "Python3_EXECUTABLE": sys.executable,
        "Torch_DIR": _PACKAGES,
        "pybind11_DIR": _PACKAGES,
    }
    if compilers.device:
        archs = known_targets(context.arch_names, backend, context.cuda, [])
        settings |= context.forks.cmake_settings(compilers, archs)
    # `--env` also sets CMake options, because those are how a CMake project is configured.
    defines = [f"-D{name}={value}" for name, value in {**settings, **context.choices.env}.items()]
    program = Path(cmake.CMAKE_BIN_DIR, "cmake")
    toolkit = compilers.device and compilers.device.parent.parent
    supplies = Supplies(scratch, context, ["pybind11"])
    command: list[str | Path] = [program, "-GNinja", "--no-warn-unused-cli", "-Wno-dev", *defines]
    while True:
        env = scratch.environment(supplies.machine(toolkit))
        env |= {"KERNEL_WHEELS_TORCH": context.torch} | context.variables
        output = scratch.run("CMake", [*command, "-S.", "-B", build], env)
        is_whole = all((build / n).exists() for n in ("compile_commands.json", "build.ninja"))
        if is_whole or not supplies.retry():
            break
    if not is_whole:
        raise BuildError(
            f"CMake could not configure the fork:\n{output}\nConfigure it yourself with "
            "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON, and pass the result with --compile-commands."
        )
    return build / "compile_commands.json"
