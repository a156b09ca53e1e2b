"""Lays a plan out as the scikit-build-core project that builds it."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tomlkit

from build_tools._build.layout import (
    ABSENT_LIST,
    BINDING,
    FORK,
    library_name,
    module_folder,
    staged_path,
)
from build_tools._build.selftest import selftest_entries
from build_tools._build.sync import Entry, folder_entries, tree_entries
from build_tools._build.tables import code_object_entries
from build_tools._files import fingerprint
from build_tools._plan.flags import bridge_defines
from build_tools._plan.model import Plan, Unit
from build_tools._toolchains import rocm
from build_tools._toolchains.model import Toolchain
from build_tools._toolchains.torch_headers import shim_symbols

_PACKAGE = Path(__file__).parent.parent
_CMAKE_LANGUAGES = {"c": "C", "c++": "CXX", "device": "CUDA"}
_ONLY_FOR = {"cuda.cpp": ["cuda", "rocm"], "hip_runtime.cpp": ["rocm"]}
_BRIDGE_FLAGS = ("-std=c++17", "-O2", "-fvisibility=hidden", "-ffunction-sections")


def project_entries(plan: Plan, toolchain: Toolchain, root: Path) -> dict[str, Entry]:
    sources = plan.sources
    licenses = {_license_name(path): sources.fork.read(path) for path in plan.license_files}
    licenses |= {f"{name}.txt": text for name, text in sources.licenses.items()}
    symbols = shim_symbols(toolchain.torch_include)
    if toolchain.compilers.hip_clang:
        runtime = rocm.runtime_symbols(toolchain.compilers.include)
        symbols["hip_forwarded"] = [*symbols["torch_cuda"], *runtime]
    return {
        **tree_entries(sources.fork, FORK),
        **tree_entries(sources.binding, BINDING),
        **licenses,
        **folder_entries(_PACKAGE / "bridge", "bridge"),
        **{f"wheel/{name}": sources.fork.read(path) for name, path in plan.python_files.items()},
        **{f"wheel/{path}": sources.python.read(path) for path in sources.python.readable},
        **folder_entries(_PACKAGE / "runtime", f"wheel/{module_folder(plan.recipe)}"),
        **{f"wheel/{path}": entry for path, entry in selftest_entries(plan).items()},
        **{f"wheel/{path}": entry for path, entry in code_object_entries(plan).items()},
        **{_define_header(u): _define_lines(u) for u in plan.units if u.header_defines},
        **{f"generated/{name}.inc": _symbol_lines(names) for name, names in symbols.items()},
        ABSENT_LIST: b"",
        "CMakeLists.txt": _PACKAGE / "_build/cmake/CMakeLists.txt",
        "plan.json": json.dumps(_cmake_plan(plan, toolchain, root), indent=1).encode(),
        "pyproject.toml": tomlkit.dumps(_pyproject(plan, toolchain, list(licenses))).encode(),
    }


def compile_flags(unit: Unit, toolchain: Toolchain, root: Path) -> list[str]:
    """The unit's flags with its include folders, the bridge's first, as paths below `root`."""
    include = ["bridge/include", *map(staged_path, unit.include)]
    compilers, on_device = toolchain.compilers, unit.language == "device"
    flags = [
        *_path_flags(include, toolchain, root, on_device and bool(compilers.nvcc)),
        *unit.flags,
    ]
    if on_device and compilers.hip_clang:
        flags = [*compilers.hip_flags, *flags]
    if unit.header_defines:
        flags += ["-include", str(root / _define_header(unit))]
    return flags


def _path_flags(include: Sequence[str], toolchain: Toolchain, root: Path, nvcc: bool) -> list[str]:
    flags = [f"-I{root / folder}" for folder in include]
    for folder in (toolchain.torch_include, *toolchain.compilers.include):
        flags += ["-isystem", str(folder)]
    if toolchain.compilers.hip_clang:
        flags += ["-idirafter", str(root / "bridge/fallback")]
    if root.is_absolute():
        # __FILE__ ends up in error messages, and must not name the build machine's folders.
        # gcc lets the last matching prefix win.
        compilers = toolchain.compilers
        home = compilers.cxx.parent.parent
        prefixes = (
            home.resolve(),
            home,
            *compilers.include,
            toolchain.torch_include,
            root,
            root / FORK,
        )
        maps = [
            f"-ffile-prefix-map={prefix}/=" for prefix in dict.fromkeys(prefixes) if prefix.name
        ]
        flags += [f"-Xcompiler='{flag}'" for flag in maps] if nvcc else maps  # nvcc runs a shell
    return flags


def _define_header(unit: Unit) -> str:
    return f"generated/defines-{fingerprint(unit.header_defines)}.h"


def _define_lines(unit: Unit) -> bytes:
    pairs = (define.partition("=") for define in unit.header_defines)
    return "".join(
        f"#define {name} {text if equals else 1}\n" for name, equals, text in pairs
    ).encode()


def _symbol_lines(names: Sequence[str]) -> bytes:
    return "".join(f"KW_SYMBOL({name})\n" for name in names).encode()


def _license_name(path: str) -> str:
    # Metadata's licence globs allow few characters.
    return f"{FORK}/" + re.sub(r"[^\w./-]", "_", path, flags=re.ASCII)


def _cmake_plan(plan: Plan, toolchain: Toolchain, root: Path) -> dict[str, Any]:
    library = plan.recipe.library
    on_cuda = library.backend == "cuda"
    groups: dict[tuple[str, str], list[str]] = {}
    # Heavy units first, so that none of them is left to run alone at the end.
    for unit in sorted(plan.units, key=lambda unit: -unit.memory_gb):
        is_hip = unit.language == "device" and library.backend == "rocm"
        language = "HIP" if is_hip else _CMAKE_LANGUAGES[unit.language]
        key = (language, ";".join(compile_flags(unit, toolchain, root)))
        groups.setdefault(key, []).append(staged_path(unit.source))
    bridge = sorted(path.name for path in (_PACKAGE / "bridge/src").glob("*.cpp"))
    bridge = [name for name in bridge if library.backend in _ONLY_FOR.get(name, [library.backend])]
    lists = {
        "languages": sorted({"CXX", *(language for language, _ in groups)} - {"HIP"}),
        "hip_clang": [str(toolchain.compilers.hip_clang or "")],
        "bridge_sources": [f"bridge/src/{name}" for name in bridge],
        "bridge_flags": [
            *_path_flags(["bridge/include", "generated"], toolchain, root, nvcc=False),
            *_BRIDGE_FLAGS,
            *(f"-D{define}" for define in bridge_defines(plan.recipe)),
        ],
        "torch_libraries": ["torch_cpu", *(["torch_cuda"] if on_cuda else [])],
        "link_folders": [str(folder) for folder in toolchain.compilers.library_folders],
        "link_libraries": [f"-l{n}" for n in (*library.libraries, *(["cudart_static"] * on_cuda))],
    }
    return {
        "library": library_name(plan.recipe),
        "destination": module_folder(plan.recipe),
        **{name: ";".join(items) for name, items in lists.items()},
        "groups": [
            {"language": language, "flags": flags, "sources": ";".join(sources)}
            for (language, flags), sources in groups.items()
        ],
    }


def _pyproject(plan: Plan, toolchain: Toolchain, licenses: Sequence[str]) -> dict[str, Any]:
    wheel, compilers = plan.recipe.wheel, toolchain.compilers
    programs = {"CMAKE_CXX_COMPILER": compilers.cxx, "CMAKE_C_COMPILER": compilers.cc}
    if compilers.nvcc:
        programs |= {
            "CMAKE_CUDA_COMPILER": compilers.nvcc,
            "CMAKE_CUDA_HOST_COMPILER": compilers.cxx,
        }
    optional = {"description": wheel.description, "license": wheel.license}
    project = {
        "name": wheel.name,
        "version": plan.variant.version,
        "requires-python": ">=3.10",
        "dependencies": [f"torch>={wheel.torch}", *wheel.dependencies],
        "license-files": licenses,
        **{name: value for name, value in optional.items() if value},
    }
    settings = {
        "build-dir": "../objects",
        "cmake": {
            "args": ["-GNinja", "--no-warn-unused-cli"],
            "define": {name: str(path) for name, path in programs.items()},
            "python-hints": False,
        },
        "search": {"site-packages": False},
        "wheel": {"py-api": "py3", "packages": []},
    }
    return {"project": project, "tool": {"scikit-build": settings}}
