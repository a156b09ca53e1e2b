"""The JSON file from which children/step.py runs a step."""

import re
from collections.abc import Iterator
from typing import Any

from build_tools._backends.step import Command, Step
from build_tools._toolchains.model import Toolchain
from build_tools._util.files import fingerprint, sha256
from build_tools._util.tool_files import tool_files

LAUNCHER = "step.py"
# A path that does not go through the include folders, as in -I/opt/include or @../options.
_PATH_IN_FLAG = re.compile(r"(?:^|[=,])(?:-[\w-]+|@)?((?:\.\./|/)[^,]*)")


def launcher_code() -> bytes:
    return tool_files()[f"_build/children/{LAUNCHER}"]


def step_file(step: Step) -> str:
    return f"steps/{step.folder}.json"


def step_settings(step: Step, toolchain: Toolchain) -> dict[str, Any]:
    """Its `id` is a hash of all that the step does, given the same files to read."""
    compilers = toolchain.compilers
    flags = (flag for unit in step.units[:1] for flag in unit.flags if not flag.startswith("-D"))
    own = ("folder", "outputs", "inputs", "files", "renames", "compiles_preprocessed")
    settings = {
        **{name: getattr(step, name) for name in (*own, "assembler_depfile")},
        "paths_in_flags": [path for flag in flags for path in _PATH_IN_FLAG.findall(flag)],
        "preprocess": [tuple(_for_sccache(command)) for command in step.preprocess],
        "commands": [tuple(_for_sccache(command)) for command in step.commands],
        "shortcut": step.shortcut
        and {name: tuple(_for_sccache(command)) for name, command in vars(step.shortcut).items()},
        # For sccache's key. A provisioned toolchain's folder is named after its packages.
        "toolchain": fingerprint(
            compilers.cxx.parent.parent.name, compilers.gcc_version, compilers.cuda_version
        ),
    }
    return {**settings, "id": fingerprint(settings, sha256(launcher_code()))}


def _for_sccache(command: Command) -> Iterator[str]:
    """Prefix maps name this machine's folders. sccache ignores them as preprocessor options."""
    for word in command:
        if word.startswith("-ffile-prefix-map=") and "nvcc" not in command[0].rpartition("/")[2]:
            for half in ("macro", "debug"):  # only clang's driver knows the option for both
                yield from ("-Xpreprocessor", word.replace("file", half, 1))
        else:
            yield word
