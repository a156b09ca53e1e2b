"""Configures a CMake fork with a stub of torch's package, to get its `compile_commands.json`."""

import sys
from pathlib import Path

from build_tools._commands.add.archs import known_targets
from build_tools._commands.add.machine import Machine
from build_tools._commands.add.scratch import Scratch
from build_tools._toolchains.model import Compilers
from build_tools._util.errors import BuildError

_PACKAGES = Path(__file__).parent / "cmake"


def configure(scratch: Scratch, machine: Machine, compilers: Compilers) -> Path:
    import cmake
    import ninja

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
        archs = known_targets(machine.arch_names, machine.backend, machine.cuda, [])
        settings |= machine.forks.cmake_settings(compilers, archs)
    # `--env` also sets CMake options, because those are how a CMake project is configured.
    defines = [f"-D{name}={value}" for name, value in (settings | dict(machine.env)).items()]
    program = Path(cmake.CMAKE_BIN_DIR, "cmake")
    env = scratch.environment() | {"KERNEL_WHEELS_TORCH": machine.torch} | machine.variables
    command: list[str | Path] = [program, "-GNinja", "--no-warn-unused-cli", "-Wno-dev", *defines]
    output = scratch.run("CMake", [*command, "-S.", "-B", build], env)
    if not (build / "compile_commands.json").exists() or not (build / "build.ninja").exists():
        raise BuildError(
            f"CMake could not configure the fork:\n{output}\nConfigure it yourself with "
            "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON, and pass the result with --compile-commands."
        )
    return build / "compile_commands.json"
