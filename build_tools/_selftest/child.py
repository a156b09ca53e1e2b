"""Starts a worker process and talks to it. A crash or a hang becomes an exception."""

import contextlib
import json
import logging
import os
import re
import select
import shlex
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .installed import Installed

log = logging.getLogger("build_tools")  # `kernel-wheels -v` shows it

_START_SECONDS = 300  # importing torch from a network disk can be very slow
_LOG_TAIL_BYTES = 1 << 16
_SHOWN_CHARACTERS = 2000
# The lines of a crash dump that are about the self-test and Python, not about the case.
_DUMP_NOISE = re.compile(
    r'(?m)^(Extension modules: |  File "(<|.*selftest/\w+\.py")|  Binary file ).*\n?'
)
# torch would reuse a cached graph even if the fake implementation has changed.
_ENVIRONMENT = {
    "TORCHINDUCTOR_AUTOGRAD_CACHE": "0",
    "TORCHINDUCTOR_FX_GRAPH_CACHE": "0",
    "TORCHINDUCTOR_COMPILE_THREADS": "1",
}


class ChildLostError(Exception):
    """The worker crashed or was stopped."""


class ChildTimeoutError(ChildLostError):
    """The worker was stopped because it took too long."""


class Child:
    """The process starts on first use, and again after a crash."""

    def __init__(self, python: str, wheel: Installed, cases: Path) -> None:
        self.python = python
        self._first_message = {"wheel": str(wheel.folder), "cases": str(cases)}
        self._process: subprocess.Popen[bytes] | None = None
        self._survey: Mapping[str, Any] | None = None

    def __enter__(self) -> "Child":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def launch(self) -> None:
        """Starts the process without waiting for it."""
        if self._process is None:
            self._stderr = tempfile.TemporaryFile("a+b")  # noqa: SIM115
            command = [self.python, str(Path(__file__).with_name("__main__.py")), "--worker"]
            log.debug("run: %s", shlex.join(command))
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._stderr,
                bufsize=0,
                env={**os.environ, **_ENVIRONMENT},
                start_new_session=True,
            )
            self._send(self._first_message)

    def survey(self) -> Mapping[str, Any]:
        """The worker's Python and torch versions, devices and cases."""
        if self._survey is None:
            self.launch()
            self._survey = self._receive(_START_SECONDS)
        return self._survey

    def ask(self, action: str, seconds: float, **arguments: object) -> Mapping[str, Any]:
        self.survey()
        self._stderr.truncate(0)
        self._send({"action": action, **arguments})
        reply = self._receive(seconds)
        if reply.get("restart"):
            self.stop()
        return reply

    def stop(self) -> None:
        process, self._process, self._survey = self._process, None, None
        if process is not None:
            with process, self._stderr, contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

    def _send(self, message: Mapping[str, object]) -> None:
        assert self._process and self._process.stdin
        with contextlib.suppress(BrokenPipeError):  # `_receive` reports the crash
            self._process.stdin.write(json.dumps(message).encode() + b"\n")

    def _receive(self, seconds: float) -> Mapping[str, Any]:
        assert self._process and self._process.stdout
        pipe, deadline, received = self._process.stdout, time.monotonic() + seconds, b""
        # A start-up hook may print before the worker redirects its output.
        while not (b"\0" in received and received.endswith(b"\n")):
            if select.select([pipe], [], [], 0.1)[0] and (more := pipe.read(1 << 16)):
                received += more
            elif (status := self._process.poll()) is not None:
                raise ChildLostError(self._stop_and_explain(_describe_exit(status)))
            elif time.monotonic() > deadline:
                raise ChildTimeoutError(self._stop_and_explain("it ran past the time limit"))
        reply: Mapping[str, Any] = json.loads(received.rpartition(b"\0")[2])
        return reply

    def _stop_and_explain(self, how: str) -> str:
        self._stderr.seek(max(0, os.fstat(self._stderr.fileno()).st_size - _LOG_TAIL_BYTES))
        output = _DUMP_NOISE.sub("", self._stderr.read().decode(errors="replace"))
        self.stop()
        return f"{how}\n{output[-_SHOWN_CHARACTERS:]}".strip()


def _describe_exit(status: int) -> str:
    if status >= 0:
        return f"the process exited with status {status}"
    return f"the process crashed: {signal.strsignal(-status)} (signal {-status})"
