"""The one way to start a subprocess, so that `-v` shows each one."""

import logging
import os
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from build_tools._util.errors import KernelWheelsError, ToolchainError
from build_tools._util.log import log
from build_tools._util.redact import redact

Command = Sequence[str | Path]


def command_line(command: Command) -> str:
    """As typed in a shell. Credentials are hidden first, since quoting can split a password."""
    return shlex.join(redact(str(word)) for word in command)


def start(command: Command, *, cwd: Path | None = None, **options: Any) -> subprocess.Popen[bytes]:
    """`subprocess.Popen`, logged. The environment is not logged, since it may contain secrets."""
    if log.isEnabledFor(logging.DEBUG):
        log.debug("run in %s: %s", cwd or Path.cwd(), command_line(command))
    try:
        return subprocess.Popen(command, cwd=cwd, **options)
    except (FileNotFoundError, PermissionError) as error:
        raise ToolchainError(
            f"cannot run {command[0]}: {error.strerror}. Install it, or put it on PATH."
        ) from error


def attempt(
    command: Command,
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
    timeout: float | None = None,
) -> subprocess.CompletedProcess[bytes]:
    """Run `command`, capture its output, and leave its exit status to the caller."""
    pipe = subprocess.PIPE
    with start(command, cwd=cwd, env=env, stdin=pipe, stdout=pipe, stderr=pipe) as process:
        try:
            stdout, stderr = process.communicate(stdin, timeout)
        except BaseException:
            process.kill()
            raise
    if process.returncode != 0:
        log.debug("%s exited with status %d", command[0], process.returncode)
    return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)


def run(
    command: Command,
    *,
    failure: type[KernelWheelsError],
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
) -> str:
    """Run `command` and return what it printed. If it fails, raise `failure` with its output."""
    result = attempt(command, cwd=cwd, env=env, stdin=stdin)
    if result.returncode != 0:
        output = (result.stderr or result.stdout).decode(errors="replace").strip()
        raise failure(
            f"this command ended with status {result.returncode}:\n"
            f"  {command_line(command)}\n{output}"
        )
    return os.fsdecode(result.stdout)
