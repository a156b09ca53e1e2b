"""The plan as the commands and libraries that CMake hands to Ninja."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from build_tools._build.commands import bridge_commands, object_name, unit_command
from build_tools._build.layout import library_name, module_folder, staged_path
from build_tools._plan.model import Plan
from build_tools._toolchains.model import Toolchain


@dataclass(frozen=True)
class Step:
    title: str
    source: str  # in the project
    command: tuple[str, ...]
    output: str

    @classmethod
    def compiling(cls, title: str, source: str, command: Sequence[str], module: str) -> "Step":
        return cls(title, source, tuple(command), object_name(source, module))

    def for_cmake(self) -> dict[str, str]:
        depfile = f"{self.output}.d"
        command = (*self.command, "-MD", "-MT", self.output, "-MF", depfile, "-o", self.output)
        return {
            "title": self.title,
            "inputs": self.source,
            "outputs": self.output,
            "depfile": depfile,
            "command": ";".join(command),
        }


@dataclass(frozen=True)
class Steps:
    of_modules: dict[str, list[Step]]
    of_bridge: list[Step]

    @property
    def all(self) -> list[Step]:
        return [*(step for steps in self.of_modules.values() for step in steps), *self.of_bridge]


def make_steps(plan: Plan, toolchain: Toolchain) -> Steps:
    of_modules: dict[str, list[Step]] = {module: [] for module in plan.modules}
    # Heavy units first, so that none of them is left to run alone at the end.
    for unit in sorted(plan.units, key=lambda unit: -unit.memory_gb):
        command = unit_command(unit, toolchain)
        step = Step.compiling(unit.source, staged_path(unit.source), command, unit.module)
        of_modules[unit.module].append(step)
    bridge = bridge_commands(plan.recipe, toolchain)
    return Steps(of_modules, [Step.compiling(s, s, command, "") for s, command in bridge.items()])


def cmake_plan(plan: Plan, toolchain: Toolchain, steps: Steps) -> dict[str, Any]:
    recipe, real_torch = plan.recipe, toolchain.torch_libraries
    on_cuda = recipe.library.backend == "cuda"
    of_torch = ["torch_cpu", *["torch_cuda"] * on_cuda]
    linked = [*of_torch, "c10", *["c10_cuda"] * on_cuda] if real_torch else []
    linked += [*recipe.library.libraries, *["cudart_static"] * on_cuda]
    folders = filter(None, (real_torch, *toolchain.compilers.library_folders))
    return {
        "steps": [step.for_cmake() for step in steps.all],
        "libraries": [
            {
                "file": library_name(recipe, module),
                "destination": module_folder(recipe, module),
                "objects": ";".join(step.output for step in own),
            }
            for module, own in steps.of_modules.items()
        ],
        "bridge_objects": ";".join(step.output for step in steps.of_bridge),
        "stand_ins": "" if real_torch else ";".join(of_torch),
        "link_folders": ";".join(map(str, folders)),
        "link_libraries": ";".join(f"-l{name}" for name in linked),
    }


def compile_database(steps: Steps, folder: str) -> list[dict[str, Any]]:
    """As editors read it from `compile_commands.json`."""
    return [
        {"directory": folder, "file": step.command[-1], "arguments": step.command}
        for step in steps.all
    ]
