"""A device unit's steps: those of its archs, one for the host's front end, then the object."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from build_tools._backends.cuda.nvcc_stages import HOST_CODE, MODULE_ID, SOURCE, ArchChain, Stages
from build_tools._backends.cuda.targets import TABLE
from build_tools._backends.protocol import StepContext
from build_tools._backends.step import PROJECT, Command, Shortcut, Step, depfile_flags, unit_id
from build_tools._util.tool_files import tool_folder

_POLICY_LIST = r"(runtime_to_compiletime<1,(?:\s|# \d+ .*\n)*)"
_SHARE = "share_ptx.py"
_PTX = "kw_unit.ptx"
# What the other archs of a group read of its first, by the name that they read it under.
_OF_FIRST = {
    "first.ptx": _PTX,
    "first.stub.c": "kw_unit.cudafe1.stub.c",
    "first.code.gz": "kw_unit.cpp1.ii.gz",
    "first.device_lines.json": "device_lines.json",
}


def split(whole: Step, stages: Stages, tag: str, context: StepContext) -> Iterator[Step]:
    """`tag` tells the unit from those with other archs."""
    files = {MODULE_ID: f"_{unit_id(whole.source)[:16]}"}
    base = replace(whole, compiles_preprocessed=True)
    part = replace(base, files=files, renames=_renames(stages, tag, context))
    inputs: dict[str, str] = {}
    for group in _groups(stages) if context.shares_ptx else zip(stages.archs):
        steps = list(_shared(part, base, group)) if group[1:] else [_own(part, group[0])]
        yield from steps
        for chain in group:
            for name, own in chain.outputs.items():
                makers = (s for s in steps if s.folder.endswith(chain.arch) and own in s.outputs)
                inputs[name] = f"{next(makers).folder}/{own}"
    packed = f"{HOST_CODE}.gz"
    front_end = _part(part, "host", "the host", stages.host_front_end, [packed])
    yield replace(front_end, part="host front end")
    inputs[HOST_CODE] = f"{front_end.folder}/{packed}"
    fatbinary, compiler = stages.host
    compiler += depfile_flags("host")  # the code that nvcc generates has includes of its own
    yield replace(base, commands=(fatbinary, compiler), inputs=inputs, part="host")


def _part(
    part: Step, suffix: str, target: str, commands: Sequence[Command], outputs: Sequence[str]
) -> Step:
    first, *rest = (_with_source(command, part) for command in commands)
    return replace(
        part,
        folder=f"{part.folder}.{suffix}",
        title=f"{part.title} for {target}",
        commands=tuple(rest),
        preprocess=((*first, *depfile_flags("read")),),
        outputs=tuple(outputs),
    )


def _with_source(command: Command, step: Step) -> Command:
    return tuple(str(PROJECT / step.source) if word == SOURCE else word for word in command)


def _own(part: Step, chain: ArchChain) -> Step:
    return _part(part, chain.arch, _real(chain), chain.commands, [*chain.outputs.values()])


def _real(chain: ArchChain) -> str:
    return chain.arch.replace("compute_", "sm_")


def _shared(part: Step, base: Step, group: Sequence[ArchChain]) -> Iterator[Step]:
    """cicc runs for the first arch. Each arch's ptxas is a step, so they run side by side."""
    first, *others = group
    preprocess, cicc, *assemblers = first.commands
    programs = tool_folder("_backends/cuda/children", "")
    files = {**part.files, **{name[1:]: code.decode() for name, code in programs.items()}}
    part = replace(part, files=files)
    commands = (preprocess, cicc, (_SHARE, "list"))
    front_end = _part(part, f"ptx_{first.arch}", first.arch, commands, [*_OF_FIRST.values()])
    yield replace(front_end, part="front end")
    if assemblers:
        yield replace(
            base,
            folder=f"{base.folder}.{first.arch}",
            title=f"{base.title} for {_real(first)}",
            commands=tuple(assemblers),
            inputs={_PTX: f"{front_end.folder}/{_PTX}"},
            outputs=tuple(o for o in first.outputs.values() if o not in front_end.outputs),
            part="assembler",
        )
    inputs = {name: f"{front_end.folder}/{own}" for name, own in _OF_FIRST.items()}
    of_first = (*_with_source(preprocess, part)[:-1], "first.code")
    for chain in others:
        arch = _real(chain)
        shortcut = Shortcut((_SHARE, "share", arch), of_first, (_SHARE, "probe", arch))
        yield replace(_own(part, chain), inputs=inputs, shortcut=shortcut)


def _groups(stages: Stages) -> list[list[ArchChain]]:
    """The archs for which cicc makes the same PTX of the same code. That depends on its version."""
    groups: dict[object, list[ArchChain]] = {}
    for chain in stages.archs:
        preprocess, cicc, *_ = chain.commands
        number, variant = re.findall(r"(\d+)(\w*)", chain.arch)[0]
        version = ".".join(re.findall(r"__CUDACC_VER_M(?:AJ|IN)OR__=(\d+)", " ".join(preprocess)))
        rows = TABLE["same_ptx"].get(version, ())
        family = next((tuple(row) for row in rows if int(number) in row), None)
        may_share = (
            family
            and preprocess[-2] == "-o"
            and cicc[-1] == _PTX
            and {"-g", "--device-debug", "-lto", "-gen-lto-and-llc"}.isdisjoint(cicc)
        )
        flags = tuple(word for word in cicc if word != chain.arch)
        groups.setdefault((family, variant, flags) if may_share else chain.arch, []).append(chain)
    return list(groups.values())


def _renames(stages: Stages, tag: str, context: StepContext) -> tuple[tuple[str, ...], ...]:
    """Removes what would make a stage's input differ between builds although its code does not."""
    folders = sorted(map(str, context.toolchain_folders), key=len, reverse=True)
    # CUB and Thrust name a namespace after all the unit's archs. `tag` keeps such units apart.
    namespace = "_SM_" + stages.arch_list.replace(",", "_")
    real = {f"{PROJECT}/{old}": new for old, new in reversed([*context.debug_paths.items()])}
    marked = real or {f"{folder}/": "/toolchain/" for folder in folders}
    return (
        *((re.escape(f' "{old}'), f' "{new}') for old, new in marked.items()),
        (rf"{namespace}(?<=[\d ]{namespace})(?=\b|_NS\b)", f"_SM_KW{tag}"),
        # CUB's one other use of the list, in a template that most units never instantiate.
        (rf"{_POLICY_LIST}{stages.arch_list}\b", r"\g<1>0", r"ChainedPolicy\s*<"),
    )
