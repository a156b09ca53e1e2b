"""Runs scikit-build-core in a process of its own: `backend.py OUT_FOLDER JOBS`."""

import os
import signal
import sys
import threading

from scikit_build_core.build import build_wheel


def _stop_with_parent() -> None:
    # Standard input closes however the parent ends, and Ninja passes SIGTERM on to the compilers.
    os.read(0, 1)
    os.killpg(0, signal.SIGTERM)


if __name__ == "__main__":
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    build_wheel(sys.argv[1], {"build.tool-args": f"-j{sys.argv[2]}"})
