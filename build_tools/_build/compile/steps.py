"""Turns the plan's units and the bridge's sources into steps."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from build_tools._backends.protocol import StepContext
from build_tools._backends.step import OBJECT, PROJECT, Command, Step, Unit, gcc_step
from build_tools._build.compile.batches import batches
from build_tools._build.compile.commands import Commands
from build_tools._build.context import Build
from build_tools._build.driver import build_environment
from build_tools._build.layout import staged_path
from build_tools._sources.sync import Entry, Source
from build_tools._util import log
from build_tools._util.files import fingerprint

_BRIDGE_MEMORY_GB = {"stable": 0.25, "libtorch": 1.0}
_MEMORY_PER_EXTRA_UNIT = 0.15  # in a batch, as a share of the first unit's


@dataclass(frozen=True)
class Steps:
    all: tuple[Step, ...]
    objects: Mapping[str, Sequence[str]]  # by module; the bridge's are under ""
    sources: dict[str, Entry]  # that the build generates, by path in the project


def make_steps(build: Build, with_objects: bool = False) -> Steps:
    """`with_objects` adds the part of the bridge that only a fork with Python objects needs."""
    plan, toolchain = build.plan, build.toolchain
    commands, joined, whole = Commands(plan.recipe, toolchain, build.debug_paths), batches(plan), []
    for batch in joined:
        unit, source = batch.units[0], staged_path(batch.source)
        memory = unit.memory_gb * (1 + _MEMORY_PER_EXTRA_UNIT * (len(batch.units) - 1))
        command = commands.for_unit(unit, source)
        whole.append(_step(source, batch.title, command, memory, batch.units))
        if batch.text:
            log.debug("%s compile together: they only instantiate the same templates", batch.title)
    memory = _BRIDGE_MEMORY_GB[plan.recipe.library.abi]
    of_bridge = commands.for_bridge(with_objects)
    whole += [_step(source, source, command, memory) for source, command in of_bridge]
    on_device = [step for step in whole if step.units and step.units[0].language == "device"]
    context = StepContext(
        build_environment(build),
        toolchain.folders,
        build.reporter,
        build.debug_paths,
        plan.recipe.library.share_ptx,
    )
    split = build.backend.compiler.steps(on_device, context)
    parts = dict(zip((step.folder for step in on_device), split, strict=True))
    steps: list[Step] = []
    objects: dict[str, list[str]] = {module: [] for module in (*plan.modules, "")}
    for step in whole:
        steps += parts.get(step.folder) or [gcc_step(step)]
        objects[_module(step.units)] += steps[-1].output_paths
    for module in plan.modules:
        own = (chain[-1] for chain in parts.values() if _module(chain[-1].units) == module)
        if link := _device_link(build, module, own, context):
            steps.append(link)
            objects[module] += link.output_paths
    texts = {batch.source: batch.text for batch in joined if batch.text}
    tree = plan.sources.fork.edited(texts)
    return Steps(tuple(steps), objects, {staged_path(path): Source(tree, path) for path in texts})


def _device_link(
    build: Build, module: str, steps: Iterable[Step], context: StepContext
) -> Step | None:
    """`steps` write the objects of the module's device units."""
    compiler, compilers, plan = build.backend.compiler, build.toolchain.compilers, build.plan
    if not (linked := [step for step in steps if compiler.is_relocatable(step.units[0].flags)]):
        return None
    own, fork = plan.archives.get(module, ()), plan.sources.fork
    step = Step(
        folder=f"device_link-{fingerprint(module)[:10]}",
        title=f"link the device code of {module}",
        source=module,
        commands=(),
        memory_gb=1.0,
        inputs={f"{index}.o": step.output_paths[0] for index, step in enumerate(linked)},
        # No depfile lists the archives, so their hashes are part of the step.
        files={"archives": " ".join(fork.digest(fork.resolve(path)) for path in own)},
    )
    archs = build.backend.targets.merged(t for step in linked for t in step.units[0].archs)
    archives = [PROJECT / staged_path(path) for path in own]
    archives += compilers.static_libraries(plan.recipe.library.libraries)
    flags = [flag for step in linked for flag in step.units[0].flags]
    return compiler.device_link(step, compilers, archs, flags, archives, context)


def _step(
    source: str, title: str, command: Command, memory_gb: float, units: tuple[Unit, ...] = ()
) -> Step:
    stem = re.sub(r"[^\w.-]", "_", source.rpartition("/")[2], flags=re.ASCII)[-60:]
    folder = f"{stem}-{fingerprint(_module(units), source)[:10]}"
    return Step(folder, title, source, ((*command, "-o", OBJECT),), memory_gb, units)


def _module(units: Iterable[Unit]) -> str:
    return next((unit.module for unit in units), "")
