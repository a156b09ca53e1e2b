"""A worker process, seen from outside. Whatever it does, the caller gets an answer in time."""

import contextlib
import json
import os
import re
import select
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .installed import Installed

_START_SECONDS = 300  # importing torch from a cold network disk is no case's fault
_LOG_TAIL_BYTES = 1 << 16
_LAST_WORDS_CHARACTERS = 2000
# The lines of a crash dump that are about the self-test and Python, not about the case.
_DUMP_NOISE = re.compile(
    r'(?m)^(Extension modules: |  File "(<|.*selftest/\w+\.py")|  Binary file ).*\n?'
)
# Compiled graphs are cached without regard to the fakes that shaped them.
_ENVIRONMENT = {
    "TORCHINDUCTOR_AUTOGRAD_CACHE": "0",
    "TORCHINDUCTOR_FX_GRAPH_CACHE": "0",
    "TORCHINDUCTOR_COMPILE_THREADS": "1",
}


class ChildLostError(Exception):
    """The worker crashed or was stopped."""


class ChildLateError(ChildLostError):
    """The worker was stopped for taking too long."""


class Child:
    """Starts on demand, and again after it was lost."""

    def __init__(self, python: str, wheel: Installed, cases: Path) -> None:
        self.python = python
        self._opening = {"wheel": str(wheel.folder), "cases": str(cases)}
        self._process: subprocess.Popen[bytes] | None = None
        self._survey: Mapping[str, Any] | None = None

    def __enter__(self) -> "Child":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def launch(self) -> None:
        """Let it start up in the background."""
        if self._process is None:
            self._log = tempfile.TemporaryFile("a+b")  # noqa: SIM115
            self._process = subprocess.Popen(
                [self.python, Path(__file__).with_name("__main__.py"), "--worker"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                bufsize=0,
                env={**os.environ, **_ENVIRONMENT},
                start_new_session=True,
            )
            self._send(self._opening)

    def survey(self) -> Mapping[str, Any]:
        """Its versions, devices and cases."""
        if self._survey is None:
            self.launch()
            self._survey = self._receive(_START_SECONDS)
        return self._survey

    def ask(self, action: str, seconds: float, **arguments: object) -> Mapping[str, Any]:
        self.survey()
        self._log.truncate(0)
        self._send({"action": action, **arguments})
        reply = self._receive(seconds)
        if reply.get("spoilt"):
            self.stop()
        return reply

    def stop(self) -> None:
        process, self._process, self._survey = self._process, None, None
        if process is not None:
            with process, self._log, contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

    def _send(self, message: Mapping[str, object]) -> None:
        assert self._process and self._process.stdin
        with contextlib.suppress(BrokenPipeError):  # the missing reply will tell
            self._process.stdin.write(json.dumps(message).encode() + b"\n")

    def _receive(self, seconds: float) -> Mapping[str, Any]:
        assert self._process and self._process.stdout
        pipe, deadline, received = self._process.stdout, time.monotonic() + seconds, b""
        # A start-up hook may print before the worker takes its output over.
        while not (b"\0" in received and received.endswith(b"\n")):
            if select.select([pipe], [], [], 0.1)[0] and (more := pipe.read(1 << 16)):
                received += more
            elif (status := self._process.poll()) is not None:
                raise ChildLostError(self._epitaph(_ending(status)))
            elif time.monotonic() > deadline:
                raise ChildLateError(self._epitaph("it ran past the time limit"))
        reply: Mapping[str, Any] = json.loads(received.rpartition(b"\0")[2])
        return reply

    def _epitaph(self, ending: str) -> str:
        self._log.seek(max(0, os.fstat(self._log.fileno()).st_size - _LOG_TAIL_BYTES))
        last_words = _DUMP_NOISE.sub("", self._log.read().decode(errors="replace"))
        self.stop()
        return f"{ending}\n{last_words[-_LAST_WORDS_CHARACTERS:]}".strip()


def _ending(status: int) -> str:
    if status >= 0:
        return f"the process exited with status {status}"
    return f"the process crashed: {signal.strsignal(-status)} (signal {-status})"
