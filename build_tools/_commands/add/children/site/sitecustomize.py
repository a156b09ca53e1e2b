"""Gives the simulated machine to each Python that a fork's build starts, however it starts it."""

import email.message
import json
import os
import socket
import urllib.error
import urllib.request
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


if machine := os.environ.get("KERNEL_WHEELS_MACHINE"):
    kernel_wheels_stubs.install(json.loads(machine))
    _go_offline()
