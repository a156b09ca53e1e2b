"""Sends SIGKILL just before the Nth step that changes a workspace, counted over all processes."""

import os
import signal
import sys

STEP, COUNTER, ROOT, VICTIMS = os.environ["KILL_AT"].split(":")
COMMAND = int(os.environ.setdefault("KILL_COMMAND", str(os.getpid())))
CHANGING_GIT = {"update-index", "checkout", "build_tools._recipe.journal"}
counter = os.open(COUNTER, os.O_WRONLY | os.O_APPEND)


def is_step(event, arguments):
    if event == "subprocess.Popen":
        return bool(CHANGING_GIT.intersection(map(str, arguments[1])))
    return event in ("os.rename", "os.remove", "os.rmdir") and (
        str(arguments[0]).startswith(ROOT) and os.path.lexists(arguments[0])
    )


def before(event, arguments):
    if is_step(event, arguments):
        os.write(counter, b".")
        if os.fstat(counter).st_size == int(STEP):
            os.kill(COMMAND, signal.SIGKILL)
            if VICTIMS != "the command":
                os.kill(os.getpid(), signal.SIGKILL)


sys.addaudithook(before)
