"""The plan as steps for Ninja. Each runs in a folder of its own, through children/step.py."""

import functools
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from build_tools._backends.cuda import nvcc_stages
from build_tools._backends.cuda.nvcc_stages import MODULE_ID, OBJECT, Command, Stages
from build_tools._build.compile.batches import Batch, batches
from build_tools._build.compile.commands import (
    PROJECT,
    bridge_commands,
    machine_folders,
    unit_command,
    unit_id,
)
from build_tools._build.layout import staged_path
from build_tools._plan.model import Plan, Unit
from build_tools._sources.sync import Entry, Source
from build_tools._toolchains.model import Toolchain
from build_tools._util.files import fingerprint, sha256
from build_tools._util.tool_files import tool_files

LAUNCHER = "step.py"
_PREPROCESSED = "unit.ii"
_ASSEMBLER_DEPFILE = ("-Xassembler", "--MD=assembler.d")
# A path that does not go through the include folders, as in -I/opt/include or @../options.
_PATH_IN_FLAG = re.compile(r"(?:^|[=,])(?:-[\w-]+|@)?((?:\.\./|/)[^,]*)")
_POLICY_LIST = r"(runtime_to_compiletime<1,(?:\s|# \d+ .*\n)*)"
_BRIDGE_MEMORY_GB = {"stable": 0.25, "libtorch": 1.0}
_MEMORY_OF_EACH_MORE = 0.15  # of a unit's, for each further unit of a batch


@dataclass(frozen=True)
class Step:
    folder: str
    title: str
    source: str  # in the project
    commands: tuple[Command, ...]
    memory_gb: float
    units: tuple[Unit, ...] = ()
    outputs: tuple[str, ...] = (OBJECT,)
    # Files of other steps, by the name that they get here.
    borrowed: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, str] = field(default_factory=dict)
    # For the preprocessor's output: a pattern, its replacement, and any pattern that forbids it.
    renames: tuple[tuple[str, ...], ...] = ()
    # These run first, to tell what the step reads. Only nvcc's stages compile their output.
    preprocess: tuple[Command, ...] = ()
    compiles_preprocessed: bool = False
    # Flags that make the assembler list the files that it embeds. clang has none.
    assembler_depfile: Command = _ASSEMBLER_DEPFILE
    toolchain: str = ""  # tells toolchains apart in sccache's key

    @property
    def description_file(self) -> str:
        return f"steps/{self.folder}.json"

    @property
    def paths(self) -> list[str]:
        return [f"{self.folder}/{name}" for name in self.outputs]

    @property
    def after(self) -> set[str]:
        return {path.partition("/")[0] for path in self.borrowed.values()}

    @property
    def paths_in_flags(self) -> list[str]:
        flags = (flag for unit in self.units[:1] for flag in unit.flags if flag[:2] != "-D")
        return [path for flag in flags for path in _PATH_IN_FLAG.findall(flag)]

    @functools.cached_property
    def id(self) -> str:
        """Of all that the step does, given the same files to read."""
        return fingerprint(self._settings(), sha256(launcher_code()))

    def description(self, listing: str) -> bytes:
        """`listing` stands for the names that its includes could find."""
        return json.dumps(
            {**self._settings(), "id": self.id, "listing": listing}, indent=1
        ).encode()

    def _settings(self) -> dict[str, Any]:
        own = (
            *("folder", "outputs", "borrowed", "files", "renames", "paths_in_flags"),
            *("compiles_preprocessed", "assembler_depfile", "toolchain"),
        )
        return {
            **{name: getattr(self, name) for name in own},
            "preprocess": [tuple(_path_free(command)) for command in self.preprocess],
            "commands": [tuple(_path_free(command)) for command in self.commands],
        }


def launcher_code() -> bytes:
    return tool_files()[f"_build/children/{LAUNCHER}"]


@dataclass(frozen=True)
class Steps:
    all: tuple[Step, ...]
    objects: Mapping[str, Sequence[str]]  # by module; the bridge's are under ""
    sources: dict[str, Entry]  # that the build makes, by path in the project
    unsplit: tuple[str, ...]  # device units that nvcc compiles whole


def make_steps(plan: Plan, toolchain: Toolchain, environment: Mapping[str, str]) -> Steps:
    steps: list[Step] = []
    objects: dict[str, list[str]] = {module: [] for module in (*plan.modules, "")}
    unsplit, joined = [], batches(plan)
    splitter = _Splitter(plan, toolchain, environment)
    for batch in joined:
        unit, source = batch.units[0], staged_path(batch.source)
        command = (*unit_command(unit, toolchain, source), "-o", OBJECT)
        memory = unit.memory_gb * (1 + _MEMORY_OF_EACH_MORE * (len(batch.units) - 1))
        step = Step(
            _folder(source, unit.module), batch.title, source, (command,), memory, batch.units
        )
        if unit.language != "device":
            own = [_for_gcc(step)]
        elif not toolchain.compilers.nvcc:
            own = [_for_hip(step)]
        elif not (own := list(splitter.split(step, batch))):
            own = [_for_whole_nvcc(step)]
            unsplit.append(batch.title)
        steps += own
        objects[unit.module] += own[-1].paths
    memory = _BRIDGE_MEMORY_GB[plan.recipe.library.abi]
    for source, words in bridge_commands(plan.recipe, toolchain).items():
        command = (*words, "-o", OBJECT)
        steps.append(_for_gcc(Step(_folder(source, ""), source, source, (command,), memory)))
        objects[""] += steps[-1].paths
    with_batches = plan.sources.fork.edited({b.source: b.text for b in joined if b.text})
    made: dict[str, Entry] = {
        staged_path(b.source): Source(with_batches, b.source) for b in joined if b.text
    }
    # A provisioned toolchain's folder is named after its packages.
    compilers = toolchain.compilers
    name = fingerprint(
        compilers.cxx.parent.parent.name, compilers.gcc_version, compilers.cuda_version
    )
    named = tuple(replace(step, toolchain=name) for step in steps)
    return Steps(named, objects, made, tuple(unsplit))


def _for_gcc(step: Step) -> Step:
    [command] = step.commands
    return replace(step, preprocess=((*_preprocessing(command), *_depfile("read")),))


def _for_hip(step: Step) -> Step:
    """One pass at a time, since clang's -MD leaves out the headers that only device code reads."""
    [command] = step.commands
    archs = [word for word in command if word.startswith("--offload-arch=")]
    common = _preprocessing([word for word in command if word not in archs])
    passes = [(*common, "--offload-host-only", *archs, *_depfile("host"))]
    for number, arch in enumerate(archs):
        depfile = ("-dependency-file", f"device{number}.d", "-MT", OBJECT, "-sys-header-deps")
        for_front_end = (word for option in depfile for word in ("-Xclang", option))
        passes.append((*common, "--offload-device-only", arch, *for_front_end))
    return replace(step, preprocess=tuple(passes), assembler_depfile=())


def _for_whole_nvcc(step: Step) -> Step:
    [command] = step.commands
    return replace(
        step,
        commands=((*command, *_depfile("nvcc")),),
        assembler_depfile=(f"-Xcompiler={','.join(_ASSEMBLER_DEPFILE)}",),
    )


def _preprocessing(command: Sequence[str]) -> Command:
    """Without warnings, since the compiler gives them next."""
    return (*({"-c": "-E", OBJECT: _PREPROCESSED}.get(word, word) for word in command), "-w")


def _depfile(name: str) -> Command:
    return ("-MD", "-MT", OBJECT, "-MF", f"{name}.d")


def _folder(source: str, module: str) -> str:
    stem = re.sub(r"[^\w.-]", "_", source.rpartition("/")[2], flags=re.ASCII)[-60:]
    return f"{stem}-{fingerprint(module, source)[:10]}"


def _path_free(command: Command) -> Iterator[str]:
    """sccache leaves the preprocessor's options out of its key, and these name the machine."""
    for word in command:
        if word.startswith("-ffile-prefix-map=") and "nvcc" not in command[0].rpartition("/")[2]:
            for half in ("macro", "debug"):  # only clang's driver knows the option for both
                yield from ("-Xpreprocessor", word.replace("file", half, 1))
        else:
            yield word


class _Splitter:
    def __init__(self, plan: Plan, toolchain: Toolchain, environment: Mapping[str, str]) -> None:
        self._toolchain, self._environment = toolchain, environment
        self._known: dict[Command, Stages | None] = {}
        self._first_with: dict[object, str] = {}
        for unit in sorted(plan.units, key=lambda unit: unit.source):
            if unit.archs:
                self._first_with.setdefault(_numbers(unit), unit.source)

    def split(self, whole: Step, batch: Batch) -> Iterator[Step]:
        """The host's step comes last."""
        unit = batch.units[0]
        nvcc = tuple(unit_command(unit, self._toolchain, None))
        if nvcc not in self._known:
            self._known[nvcc] = nvcc_stages.stages_of(nvcc, self._environment)
        if (stages := self._known[nvcc]) is None:
            return

        def part(folder: str, title: str, commands: Sequence[Command], **more: Any) -> Step:
            source = str(PROJECT / whole.source)
            first, *rest = (
                tuple(source if w == nvcc_stages.SOURCE else w for w in c) for c in commands
            )
            if "-c" in rest[-1]:  # the code that nvcc generates has includes of its own
                rest[-1] += _depfile("host")
            return Step(
                *(folder, title, whole.source, tuple(rest), whole.memory_gb, whole.units),
                preprocess=((*first, *_depfile("read")),),
                compiles_preprocessed=True,
                files={MODULE_ID: f"_{unit_id(whole.source)[:16]}"},
                renames=self._renames(unit, stages),
                **more,
            )

        borrowed: dict[str, str] = {}
        for chain in stages.archs:
            folder = f"{whole.folder}.{chain.arch}"
            title = f"{whole.title} for {chain.arch.replace('compute_', 'sm_')}"
            yield part(folder, title, chain.commands, outputs=tuple(chain.products.values()))
            borrowed |= {name: f"{folder}/{own}" for name, own in chain.products.items()}
        yield part(whole.folder, whole.title, stages.host, borrowed=borrowed)

    def _renames(self, unit: Unit, stages: Stages) -> tuple[tuple[str, ...], ...]:
        """What would make a stage's input differ though its code does not."""
        folders = sorted(map(str, machine_folders(self._toolchain)), key=len, reverse=True)
        # CUB and Thrust name a namespace after all the unit's archs, to keep such units apart.
        named = "_SM_" + stages.arch_list.replace(",", "_")
        is_alone = len(self._first_with) == 1
        tag = "" if is_alone else unit_id(self._first_with[_numbers(unit)])[:8]
        return (
            *((re.escape(f' "{folder}/'), ' "/toolchain/') for folder in folders),
            (rf"{named}(?<=[\d ]{named})(?=\b|_NS\b)", f"_SM_KW{tag}"),
            # CUB's one other use of the list, in a template that most units never instantiate.
            (rf"{_POLICY_LIST}{stages.arch_list}\b", r"\g<1>0", r"ChainedPolicy\s*<"),
        )


def _numbers(unit: Unit) -> frozenset[object]:
    return frozenset(getattr(target, "number", None) for target in unit.archs)
