"""The files of the scikit-build-core project that builds a plan."""

import re
from collections.abc import Sequence
from typing import Any

import tomlkit

from build_tools._backends import backend_of
from build_tools._build.compile.commands import define_header
from build_tools._build.kernel_tables import code_object_entries
from build_tools._build.layout import ABSENT_LIST, ATEN_LIST, BINDING, FORK, module_folder
from build_tools._build.selftest import selftest_entries
from build_tools._plan.model import Plan, Unit
from build_tools._sources.sync import Entry, tree_entries
from build_tools._toolchains.link_stubs import symbol_lines
from build_tools._toolchains.model import Toolchain
from build_tools._toolchains.torch_headers import shim_symbols
from build_tools._util.tool_files import tool_files, tool_folder

_CMAKE_FILES = ("CMakeLists.txt", "wait_for_steps.cmake")


def project_entries(plan: Plan, toolchain: Toolchain) -> dict[str, Entry]:
    sources = plan.sources
    licenses = _license_entries(plan)
    symbols = dict(shim_symbols(toolchain.torch_include))
    linker = backend_of(plan.recipe).linker
    symbols |= linker.forwarded_symbols(plan.recipe, toolchain.compilers, symbols["torch_cuda"])
    return {
        **licenses,
        **tree_entries(sources.fork, FORK),
        **tree_entries(sources.binding, BINDING),
        **tool_folder("bridge", "bridge"),
        **{f"wheel/{name}": sources.fork.file(path) for name, path in plan.python_files.items()},
        **{f"wheel/{path}": sources.python.file(path) for path in sources.python.readable},
        **_runtime_entries(plan),
        **{f"wheel/{path}": entry for path, entry in selftest_entries(plan).items()},
        **{f"wheel/{path}": entry for path, entry in code_object_entries(plan).items()},
        **{define_header(u): _define_lines(u) for u in plan.units if u.header_defines},
        **{f"generated/{name}.inc": symbol_lines(names) for name, names in symbols.items()},
        ABSENT_LIST: b"",
        ATEN_LIST: b"",
        **{name: tool_files()[f"_build/cmake/{name}"] for name in _CMAKE_FILES},
        "pyproject.toml": tomlkit.dumps(_pyproject(plan, toolchain, list(licenses))).encode(),
    }


def _runtime_entries(plan: Plan) -> dict[str, Entry]:
    """Each module has its own loader, so that one for the CPU imports without the one for a GPU."""
    entries: dict[str, Entry] = {}
    for module in plan.modules:
        folder = f"wheel/{module_folder(plan.recipe, module)}"
        entries |= tool_folder("runtime", folder)
        if checks := tool_files().get(f"_backends/{plan.recipe.library.backend}/load_checks.py"):
            entries[f"{folder}/_load_checks.py"] = checks
        if plan.sources.fakes is not None:
            entries[f"{folder}/_recipe_fakes.py"] = plan.sources.fakes
    return entries


def _define_lines(unit: Unit) -> bytes:
    pairs = (define.partition("=") for define in unit.header_defines)
    return "".join(
        f"#define {name} {text if equals else 1}\n" for name, equals, text in pairs
    ).encode()


def _license_entries(plan: Plan) -> dict[str, bytes]:
    """Metadata's licence globs allow few characters, so a file may ship under another name."""
    fork, entries = plan.sources.fork, {}
    taken = {*fork.files, *fork.links, *fork.folders}
    for path in plan.license_files:
        name = plain = re.sub(r"[^\w./-]|(?<=\.)\.", "_", path, flags=re.ASCII)
        number = 1
        while name != path and name in taken:
            number += 1
            name = f"{plain}-{number}"
        taken.add(name)
        entries[f"{FORK}/{name}"] = fork.read(path)
    return entries | {f"{name}.txt": text for name, text in plan.sources.licenses.items()}


def _pyproject(plan: Plan, toolchain: Toolchain, licenses: Sequence[str]) -> dict[str, Any]:
    wheel = plan.recipe.wheel
    optional = {"description": wheel.description, "license": wheel.license}
    project = {
        "name": wheel.name,
        "version": plan.variant.version,
        "requires-python": ">=3.10",
        "dependencies": [plan.recipe.torch_requirement, *wheel.dependencies],
        "license-files": licenses,
        **{name: value for name, value in optional.items() if value},
    }
    settings = {
        "build-dir": "../objects",
        "cmake": {
            "args": ["-GNinja", "--no-warn-unused-cli"],
            "define": {"CMAKE_CXX_COMPILER": str(toolchain.compilers.cxx)},
            "python-hints": False,
        },
        "search": {"site-packages": False},
        "wheel": {"py-api": "py3", "packages": []},
    }
    return {"project": project, "tool": {"scikit-build": settings}}
