"""The one way to start a subprocess, so that `-v` shows each one."""

import logging
import os
import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from build_tools._util.credentials import redact
from build_tools._util.errors import KernelWheelsError, ToolchainError
from build_tools._util.reporter import log

Command = Sequence[str | Path]


def command_line(command: Command) -> str:
    """As typed in a shell. Credentials are hidden first, since quoting can split a password."""
    return shlex.join(redact(str(word)) for word in command)


def start(command: Command, quiet: bool = False, **options: Any) -> subprocess.Popen[bytes]:
    """`subprocess.Popen`, logged unless `quiet`. Its environment may have secrets, so it is not."""
    if not quiet and log.isEnabledFor(logging.DEBUG):
        log.debug("run in %s: %s", options.get("cwd") or Path.cwd(), command_line(command))
    try:
        return subprocess.Popen(command, **options)
    except (FileNotFoundError, PermissionError) as error:
        raise ToolchainError(
            f"cannot run {command[0]}: {error.strerror}. Install it, or put it on PATH."
        ) from error


def attempt(
    command: Command, *, stdin: bytes = b"", timeout: float | None = None, **options: Any
) -> subprocess.CompletedProcess[bytes]:
    """Run `command`, capture its output, and leave its exit status to the caller."""
    pipe = subprocess.PIPE
    with start(command, stdin=pipe, stdout=pipe, stderr=pipe, **options) as process:
        try:
            stdout, stderr = process.communicate(stdin, timeout)
        except BaseException:
            process.kill()
            raise
    if process.returncode != 0:
        log.debug("%s exited with status %d", command[0], process.returncode)
    return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)


def run(command: Command, *, failure: type[KernelWheelsError], **options: Any) -> str:
    """Run `command` and return what it printed. If it fails, raise `failure` with its output."""
    result = attempt(command, **options)
    if result.returncode != 0:
        output = (result.stderr or result.stdout).decode(errors="replace").strip()
        raise failure(
            f"this command ended with status {result.returncode}:\n"
            f"  {command_line(command)}\n{output}"
        )
    return os.fsdecode(result.stdout)
