"""What the CMake project reads from `plan.json`, and the compile database for editors."""

from pathlib import Path
from typing import Any

from build_tools._backends import backend_of
from build_tools._backends.step import PROJECT
from build_tools._build.compile.commands import Commands
from build_tools._build.compile.steps import Steps
from build_tools._build.layout import library_name, module_folder, staged_path
from build_tools._build.warnings import host_debug_flags
from build_tools._plan.model import Plan
from build_tools._toolchains.model import Toolchain
from build_tools._toolchains.platforms import AARCH64

_LARGEST_PAGE = {AARCH64: "65536"}  # many Arm servers have 64 KiB pages


def cmake_plan(plan: Plan, toolchain: Toolchain, steps: Steps) -> dict[str, Any]:
    recipe, real_torch = plan.recipe, toolchain.torch_libraries
    linker = backend_of(recipe).linker
    ending = recipe.library.load_by_path
    gpu = [f"_{linker.torch_suffix}"] if linker.torch_suffix else []
    of_torch = [f"torch{suffix}" for suffix in ("_cpu", *gpu)]
    linked = [*of_torch, *(f"c10{suffix}" for suffix in ("", *gpu))] if real_torch else []
    linked += linker.libraries(recipe, toolchain.compilers)
    folders = filter(None, (real_torch, *toolchain.compilers.library_folders))
    return {
        "all_objects": ";".join(path for paths in steps.objects.values() for path in paths),
        "libraries": [
            {
                "file": library_name(recipe, module),
                "destination": module_folder(recipe, module),
                "objects": ";".join(steps.objects[module]),
                "archives": ";".join(map(staged_path, plan.archives.get(module, ()))),
                "module": module,
                "name": (name := module.rpartition(".")[2]),
                "module_file": name + ending if ending else "",
            }
            for module in plan.modules
        ],
        "bridge_objects": ";".join(steps.objects[""]),
        "torch_stubs": "" if real_torch else ";".join(of_torch),
        "page_size": _LARGEST_PAGE.get(plan.platform, ""),
        "link_folders": ";".join(map(str, folders)),
        # Copying the static libstdc++'s debug information is a third of a small link.
        "link_options": "" if host_debug_flags(plan) else "LINKER:--strip-debug",
        "link_libraries": ";".join(f"-l{name}" for name in linked),
    }


def compile_database(plan: Plan, toolchain: Toolchain, folder: Path) -> list[dict[str, Any]]:
    """`folder` is any step's. Each unit has its whole command, as if it were compiled alone."""
    sources = [(unit, staged_path(unit.source)) for unit in plan.units]
    return [
        {
            "directory": str(folder),
            "file": str(PROJECT / source),
            "arguments": Commands(plan.recipe, toolchain).for_unit(unit, source),
        }
        for unit, source in sources
    ]
