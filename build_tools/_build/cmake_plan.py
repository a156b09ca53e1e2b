"""What the CMake project reads from `plan.json`, and what editors read of the same build."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from build_tools._backends.cuda.driver import driver_stub
from build_tools._build.compile.commands import PROJECT, unit_command
from build_tools._build.compile.steps import Step, Steps
from build_tools._build.layout import library_name, module_folder, staged_path
from build_tools._plan.model import Plan
from build_tools._toolchains.model import Toolchain


def cmake_plan(
    plan: Plan, toolchain: Toolchain, steps: Steps, to_run: Sequence[Step]
) -> dict[str, Any]:
    """The objects of the other steps are there already."""
    recipe, real_torch = plan.recipe, toolchain.torch_libraries
    on_cuda = recipe.library.backend == "cuda"
    of_torch = ["torch_cpu", *["torch_cuda"] * on_cuda]
    linked = [*of_torch, "c10", *["c10_cuda"] * on_cuda] if real_torch else []
    forwarded = "cuda" if driver_stub(recipe, toolchain) else None
    linked += [name for name in recipe.library.libraries if name != forwarded]
    linked += ["cudart_static"] if on_cuda else []
    folders = filter(None, (real_torch, *toolchain.compilers.library_folders))
    return {
        "python": sys.executable,
        "steps": [
            {
                "title": step.title,
                "description": step.description_file,
                "inputs": ";".join(step.borrowed.values()),
                "outputs": ";".join(step.paths),
            }
            for step in to_run
        ],
        "libraries": [
            {
                "file": library_name(recipe, module),
                "destination": module_folder(recipe, module),
                "objects": ";".join(steps.objects[module]),
            }
            for module in plan.modules
        ],
        "bridge_objects": ";".join(steps.objects[""]),
        "stand_ins": "" if real_torch else ";".join(of_torch),
        "link_folders": ";".join(map(str, folders)),
        "link_libraries": ";".join(f"-l{name}" for name in linked),
    }


def compile_database(plan: Plan, toolchain: Toolchain, folder: Path) -> list[dict[str, Any]]:
    """`folder` is any step's. Each unit has its whole command, as if it were compiled alone."""
    sources = [(unit, staged_path(unit.source)) for unit in plan.units]
    return [
        {
            "directory": str(folder),
            "file": str(PROJECT / source),
            "arguments": unit_command(unit, toolchain, source),
        }
        for unit, source in sources
    ]
