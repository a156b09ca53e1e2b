"""The one way to run a short command: silent on success, replayed on failure."""

import os
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from build_tools._util.errors import KernelWheelsError, ToolchainError

Command = Sequence[str | Path]


def attempt(
    command: Command,
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
) -> subprocess.CompletedProcess[bytes]:
    """Run `command` and leave its exit status to the caller."""
    try:
        return subprocess.run(
            command, cwd=cwd, env=env, input=stdin, capture_output=True, check=False
        )
    except (FileNotFoundError, PermissionError) as error:
        raise ToolchainError(
            f"cannot run {command[0]}: {error.strerror}. Install it, or put it on PATH."
        ) from error


def run(
    command: Command,
    *,
    failure: type[KernelWheelsError],
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
) -> str:
    """Run `command` and return what it printed."""
    result = attempt(command, cwd=cwd, env=env, stdin=stdin)
    if result.returncode != 0:
        output = (result.stderr or result.stdout).decode(errors="replace").strip()
        raise failure(
            f"this command ended with status {result.returncode}:\n"
            f"  {shlex.join(map(str, command))}\n{output}"
        )
    return os.fsdecode(result.stdout)
