"""The compiler command of each unit, the bridge's own included."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

from build_tools._backends.cuda.driver import driver_stub
from build_tools._build.layout import FORK, staged_path
from build_tools._plan.flags import bridge_defines, standard
from build_tools._plan.model import Unit
from build_tools._recipe.model import Recipe
from build_tools._toolchains.model import Toolchain
from build_tools._util.files import fingerprint

# As seen from a step's folder, so that no command names the build's own place.
PROJECT = Path("../../project")

# Apart from the rest of the bridge, so that a module that calls no GPU needs no GPU library.
_STABLE_GPU_UNITS = {"cuda": ["aten/cuda"], "rocm": ["aten/cuda", "aten/hip_runtime"]}
_BRIDGE_FLAGS = ("-O2", "-fvisibility=hidden", "-ffunction-sections")
# What SOURCE_DATE_EPOCH would give, but sccache keeps that variable from the compiler. nvcc
# needs none of this, since its preprocessor never runs through sccache.
_FIXED_TIME = (
    "-Wno-builtin-macro-redefined",
    '-D__DATE__="Jan  1 1980"',
    '-D__TIME__="00:00:00"',
    '-D__TIMESTAMP__="Tue Jan  1 00:00:00 1980"',
)


def unit_id(source: str) -> str:
    """Device compilers name a unit's private symbols after its full path, unless given this."""
    return hashlib.md5(os.fsencode(source), usedforsecurity=False).hexdigest()


def unit_command(unit: Unit, toolchain: Toolchain, source: str | None) -> list[str]:
    """Without its output. Without `source`, it is the same for all units of a group."""
    compilers, flags = toolchain.compilers, compile_flags(unit, toolchain, PROJECT)
    naming, name = [], unit_id(source or "")
    if unit.language != "device":
        compiler = compilers.cc if unit.language == "c" else compilers.cxx
        start = [str(compiler), "-fPIC", *flags, *_FIXED_TIME, "-x", unit.language]
    elif compilers.hip_clang:
        start, naming = [str(compilers.hip_clang), *flags, *_FIXED_TIME], [f"-cuid={name}"]
    else:
        start = [
            str(compilers.nvcc),
            "-forward-unknown-to-host-compiler",
            f"-ccbin={compilers.cxx}",
        ]
        start += ["-Xcompiler=-fPIC", *flags, "-x", "cu"]
        naming = [f"-X{tool}=--orig_src_path_name={name}" for tool in ("cudafe", "cicc")]
    return [*start, *naming, "-c", str(PROJECT / source)] if source else start


def machine_folders(toolchain: Toolchain) -> list[Path]:
    """Where the headers lie that are not the project's."""
    compilers = toolchain.compilers
    home = compilers.cxx.parent.parent
    folders = (home.resolve(), home, *compilers.include, toolchain.torch_include)
    return [folder for folder in dict.fromkeys(folders) if folder.name]


def bridge_commands(recipe: Recipe, toolchain: Toolchain) -> dict[str, list[str]]:
    """By source."""
    library = recipe.library
    for_gpu = _STABLE_GPU_UNITS.get(library.backend, []) if library.abi == "stable" else []
    driver = ["cuda_driver"] if driver_stub(recipe, toolchain) else []
    names = (f"units/{library.abi}", *for_gpu, *driver, "absent")
    sources = [f"bridge/src/{name}.cpp" for name in names]
    flags = [
        *_path_flags(["generated"], toolchain, PROJECT, nvcc=False),
        f"-std={standard(recipe, 'c++17')}",
        *_BRIDGE_FLAGS,
        *(f"-D{define}" for define in bridge_defines(recipe)),
    ]
    compiler = str(toolchain.compilers.cxx)
    return {source: [compiler, "-fPIC", *flags, "-c", str(PROJECT / source)] for source in sources}


def compile_flags(unit: Unit, toolchain: Toolchain, root: Path) -> list[str]:
    """The unit's flags with its include folders, the bridge's first, as paths below `root`."""
    compilers, on_device = toolchain.compilers, unit.language == "device"
    include = list(map(staged_path, unit.include))
    flags = [
        *_path_flags(include, toolchain, root, on_device and bool(compilers.nvcc)),
        *unit.flags,
    ]
    if on_device and compilers.hip_clang:
        flags = [*compilers.hip_flags, *flags]
    if unit.header_defines:
        flags += ["-include", str(root / define_header(unit))]
    return flags


def define_header(unit: Unit) -> str:
    return f"generated/defines-{fingerprint(unit.header_defines)}.h"


def _path_flags(include: Sequence[str], toolchain: Toolchain, root: Path, nvcc: bool) -> list[str]:
    compilers = toolchain.compilers
    first, system = "bridge/include", [toolchain.torch_include]
    if toolchain.torch_libraries:
        # Behind torch's real headers, the bridge's are reached only for pybind and its own.
        system += [toolchain.torch_include / "torch/csrc/api/include", root / first]
        first = "bridge/libtorch"
    flags = [f"-I{root / folder}" for folder in (first, *include)]
    for folder in (*system, *compilers.include):
        flags += ["-isystem", str(folder)]
    if compilers.hip_clang:
        flags += ["-idirafter", str(root / "bridge/fallback")]
    if root.parts:
        # __FILE__ ends up in error messages, and must not name the build machine's folders.
        # gcc lets the last matching prefix win.
        prefixes = (*machine_folders(toolchain), root, root / FORK)
        maps = [f"-ffile-prefix-map={prefix}/=" for prefix in prefixes]
        flags += [f"-Xcompiler='{flag}'" for flag in maps] if nvcc else maps  # nvcc runs a shell
    return flags
