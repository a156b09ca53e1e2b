"""Splits clang's run for a HIP unit into a step for each arch and one for the host code.

The object is the same as that of the whole run, but the archs compile side by side, and a build
for other archs finds those that it shares in the cache.
"""

import functools
import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from build_tools._backends.step import OBJECT, Command, Step, depfile_flags, preprocess_only
from build_tools._util import BuildError
from build_tools._util.process import attempt

_BUNDLE = "unit.hipfb"
_ARCH_FLAG = "--offload-arch="
# clang's -MD leaves out the headers that only device code reads.
_DEVICE_DEPFILE = ("-dependency-file", "device.d", "-MT", OBJECT, "-sys-header-deps")


class Splitter:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self._bundler = functools.cache(lambda options: _bundler(options, environment))

    def steps(self, whole: Step) -> Iterator[Step]:
        [command] = whole.commands
        whole = replace(whole, assembler_depfile=())
        archs = [word.removeprefix(_ARCH_FLAG) for word in command if word.startswith(_ARCH_FLAG)]
        # Each side ignores the other's flags, and -Werror would make that an error.
        command = (*command, "-Wno-unused-command-line-argument")
        common = tuple(word for word in command if not word.startswith(_ARCH_FLAG))
        inputs = {}
        for arch in archs:
            folder = f"{_file_name(arch)}.{whole.folder}"
            on_device = (*common, "--offload-device-only", _ARCH_FLAG + arch)
            depfile = (word for option in _DEVICE_DEPFILE for word in ("-Xclang", option))
            yield replace(
                whole,
                folder=folder,
                title=f"{whole.title} for {arch}",
                preprocess=((*preprocess_only(on_device), *depfile),),
                commands=((*on_device, "--no-gpu-bundle-output"),),
            )
            inputs[_code_object(arch)] = f"{folder}/{OBJECT}"
        on_host = (*command, "--offload-host-only")
        # As one word each, since sccache does not cache a command with an unknown `-Xclang`.
        embedding = ("-Xclang=-fcuda-include-gpubinary", f"-Xclang={_BUNDLE}")
        yield replace(
            whole,
            inputs=inputs,
            part="host",
            preprocess=((*preprocess_only(on_host), *depfile_flags("host")),),
            commands=(self._bundler(_without_unit(command)), (*on_host, *embedding)),
        )


def _without_unit(command: Command) -> Command:
    return tuple(word for word in command[: command.index("-c")] if not word.startswith("-cuid="))


def _bundler(options: Sequence[str], environment: Mapping[str, str]) -> Command:
    """The command with which clang would join the code objects, on the step's own files."""
    listed = attempt([*options, "-###", "-c", os.devnull, "-o", OBJECT], env=environment)
    lines = os.fsdecode(listed.stderr).splitlines()
    line = next((line for line in lines if re.match(r' "[^"]*clang-offload-bundler', line)), None)
    if listed.returncode or line is None:
        raise BuildError(_why_no_bundler(lines))
    words = [word for word in shlex.split(line) if not word.startswith(("-input=", "-output="))]
    _, *targets = next(word for word in words if word.startswith("-targets=")).split(",")
    objects = (_code_object(target[target.index("-gfx") + 1 :]) for target in targets)
    return (*words, *(f"-input={name}" for name in (os.devnull, *objects)), f"-output={_BUNDLE}")


def _why_no_bundler(lines: Sequence[str]) -> str:
    if errors := [line for line in lines if re.match(r"\S+: error: ", line)]:
        return "\n".join(["clang refuses the flags of a HIP unit:", *errors])
    return "with these hip_flags, clang would not put the device code into the unit's object"


def _code_object(arch: str) -> str:
    return f"{_file_name(arch)}.hsaco"


def _file_name(arch: str) -> str:
    """clang sorts a target's features. CMake and Ninja would need `:` escaped."""
    processor, *features = arch.split(":")
    return "_".join([processor, *sorted(features)]).replace("+", "_on")
