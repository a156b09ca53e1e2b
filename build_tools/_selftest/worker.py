"""The child process: reads one JSON request a line, and answers each."""

import ctypes
import faulthandler
import importlib.util
import json
import os
import platform
import resource
import signal
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .host import host_problem, is_emulated
from .installed import Installed

_PR_SET_PDEATHSIG = 1


def main() -> int:
    # A hung kernel must die with its parent.
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    faulthandler.enable(all_threads=False)
    # Keep the two pipes private: a case reads from /dev/null, and prints to the log.
    requests, replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)

    def reply(message: Mapping[str, Any]) -> None:
        print("\0" + json.dumps(message), file=replies, flush=True)

    first = json.loads(requests.readline())
    python = {"python": platform.python_version(), "emulated": is_emulated()}
    wheel = Installed.at(Path(first["wheel"]))
    if problem := host_problem(wheel.folder / wheel.record["library"]):
        reply({**python, "problem": f"{problem}. Choose another one with --python."})
        return 0
    if importlib.util.find_spec("torch") is None:
        reply({**python, "problem": "it has no torch. Choose another interpreter with --python."})
        return 0

    from .session import Session

    session = Session(wheel, Path(first["cases"]))
    reply({**python, **session.survey()})
    for line in requests:
        sys.stdout.flush()
        reply(session.answer(**json.loads(line)))
    return 0
