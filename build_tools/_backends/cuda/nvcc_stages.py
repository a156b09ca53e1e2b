"""Splits an nvcc command into the programs that it would run, with a chain for each arch.

A unit's archs can then run side by side, and sccache can cache each program by its own input.
Given the whole command, sccache would key every stage on the build folder's absolute path.
"""

import os
import re
import shlex
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from build_tools._backends.step import OBJECT, Command
from build_tools._util.process import attempt

SOURCE = "kw_unit.cu"
MODULE_ID = "kw_unit.module_id"
HOST_CODE = "kw_unit.cudafe1.cpp"
_STAGE_FILE = re.compile(r"kw_unit(\.compute_\d+[af]?)?(\.[\w.]+)")
_TOOLS = ("cudafe++", "cicc", "ptxas", "fatbinary")


@dataclass(frozen=True)
class ArchChain:
    arch: str  # such as compute_90a
    commands: tuple[Command, ...]
    outputs: Mapping[str, str]  # by the name under which the host step reads them


@dataclass(frozen=True)
class Stages:
    archs: tuple[ArchChain, ...]
    host_front_end: tuple[Command, ...]  # it writes HOST_CODE, and needs no arch's result
    host: tuple[Command, ...]
    arch_list: str  # as __CUDA_ARCH_LIST__ has it


def stages_of(nvcc: Sequence[str], environment: Mapping[str, str]) -> Stages | None:
    """`nvcc` has no input or output yet. None if it would run a program that is not known here."""
    try:
        return _split(dry_run([*nvcc, "-c", SOURCE], environment))
    except (ValueError, IndexError, KeyError):
        return None


def dry_run(nvcc: Sequence[str], environment: Mapping[str, str]) -> list[Command]:
    """The programs that it would run to write the object file. There are none if it fails."""
    result = attempt([*nvcc, "--dryrun", "--keep", "-o", OBJECT], env=environment)
    try:
        return _commands(os.fsdecode(result.stderr)) if result.returncode == 0 else []
    except (ValueError, KeyError):
        return []


def _commands(listing: str) -> list[Command]:
    variables: dict[str, str] = {}
    commands = []
    for line in (line[3:] for line in listing.split("\n") if line.startswith("#$ ")):
        if setting := re.fullmatch(r"(\w+)=(.*)", line):
            variables[setting[1]] = setting[2]
        elif not line.startswith("rm "):
            program, *words = shlex.split(line)
            program = program.replace("$CICC_PATH", variables.get("CICC_PATH", ""))
            found = shutil.which(program, path=variables["PATH"])
            if found is None:
                raise ValueError(program)
            commands.append((os.path.normpath(found), *words))
    return commands


def _split(commands: Sequence[Command]) -> Stages:
    host: list[Command] = []
    chains: dict[str, list[Command]] = {}
    preprocessing: list[Command] = []
    for command in commands:
        tool = command[0].rpartition("/")[2]
        # The build writes the module's id itself, so no chain waits for another.
        command = tuple(word for word in command if word != "--gen_module_id_file")
        if "-E" in command and tool not in _TOOLS:
            preprocessing.append(command)
        elif tool == "cicc":
            chains[command[command.index("-arch") + 1]] = [
                preprocessing.pop(),
                _input_last(command, ".ii"),
            ]
        elif tool == "ptxas":
            next(reversed(chains.values()), host).append(_input_last(command, ".ptx"))
        elif tool == "cudafe++":
            host += [preprocessing.pop(), _input_last(command, ".ii")]
        else:
            host.append(command)
    tools = [command[0].rpartition("/")[2] for command in host]
    if preprocessing or not chains or tools[1:3] != ["cudafe++", "fatbinary"] or len(tools) != 4:
        raise ValueError(tools)
    [arch_list] = {word.partition("=")[2] for word in host[0] if "__CUDA_ARCH_LIST__=" in word}
    read = {match[0] for command in host for match in _STAGE_FILE.finditer(" ".join(command))}
    archs = tuple(_chain(arch, own, read) for arch, own in chains.items())
    host = [tuple(map(_name_for_host, command)) for command in host]
    if HOST_CODE not in host[1]:
        raise ValueError(host[1])
    return Stages(archs, tuple(host[:2]), tuple(host[2:]), arch_list)


def _input_last(command: Command, ending: str) -> Command:
    """sccache takes the last word before any `-o` for the input; nvcc 13.3 puts a flag there."""
    words = list(command)
    end = words.index("-o") if "-o" in words else len(words)
    output, words[end : end + 2] = words[end : end + 2], []
    source = next((w for w in words if w.endswith(ending) and _STAGE_FILE.fullmatch(w)), None)
    if source is None:
        raise ValueError(command)
    words.remove(source)
    return (*words, source, *output)


def _name_for_host(word: str) -> str:
    """cudafe++ writes the stub's name into its output, yet sccache leaves it out of the key."""
    return _without_arch(word) if ".cudafe1." in word else word


def _without_arch(word: str) -> str:
    return _STAGE_FILE.sub(r"kw_unit\2", word)


def _chain(arch: str, commands: Sequence[Command], read: set[str]) -> ArchChain:
    """Its files lose the arch from their names, which nvcc adds only if there are several."""
    flags = ("-o", "--stub_file_name")
    made = (c[c.index(flag) + 1] for c in commands[1:] for flag in flags if flag in c)
    outputs = {_name_for_host(name): _without_arch(name) for name in made if name in read}
    return ArchChain(arch, tuple(tuple(map(_without_arch, c)) for c in commands), outputs)
