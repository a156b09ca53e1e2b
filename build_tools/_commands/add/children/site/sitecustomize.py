"""Gives the simulated machine to each Python that a fork's build starts, however it starts it."""

import email.message
import json
import os
import socket
import sys
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any, NoReturn

import kernel_wheels_stubs  # type: ignore[import-not-found]


def _go_offline() -> None:
    def not_found(url: Any, *_: Any, **__: Any) -> NoReturn:
        # A script that looks for a prebuilt wheel falls back to compiling when it gets a 404.
        headers = email.message.Message()
        raise urllib.error.HTTPError(str(url), 404, "kernel-wheels add is offline", headers, None)

    def unreachable(*_: Any, **__: Any) -> NoReturn:
        raise OSError("kernel-wheels add is offline")

    urllib.request.urlopen = not_found
    socket.getaddrinfo = unreachable
    socket.socket.connect = unreachable  # type: ignore[method-assign]


def _start_script(python: str | None) -> None:
    """`python` has the packages that an earlier run found missing."""
    words, env = ["python", *sys.orig_argv[1:]], dict(os.environ)
    kernel_wheels_stubs.report(started={"words": words, "cwd": str(Path.cwd()), "env": env})
    if python:
        folders = env["PYTHONPATH"].split(os.pathsep)
        root = env["KERNEL_WHEELS_FORK"]
        env["PYTHONPATH"] = os.pathsep.join(
            f for f in folders if Path(f).resolve().is_relative_to(root)
        )
        os.execve(python, [python, *words[1:]], env)


if text := os.environ.get("KERNEL_WHEELS_MACHINE"):
    machine = json.loads(text)
    if kernel_wheels_stubs.runs_script():
        _start_script(machine.get("python"))
    kernel_wheels_stubs.install(machine)
    _go_offline()
