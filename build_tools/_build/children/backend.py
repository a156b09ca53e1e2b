"""Runs scikit-build-core in a process of its own: `backend.py OUT_FOLDER JOBS`.

With a compiler as a further argument, it runs only CMake, and installs only the libraries.
"""

import gc
import importlib.util
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path


def _use_packaged_cmake() -> None:
    """scikit-build-core would find it too, by `import cmake`, which takes a tenth of a second."""
    spec = importlib.util.find_spec("cmake")
    if spec and spec.origin and (cmake := Path(spec.origin).parent / "data/bin/cmake").exists():
        os.environ["CMAKE_EXECUTABLE"] = str(cmake)


def _build_libraries(out: str, jobs: str, compiler: str) -> None:
    from ninja import BIN_DIR

    settings = {
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_CXX_COMPILER": compiler,
        "CMAKE_MAKE_PROGRAM": str(Path(BIN_DIR, "ninja")),
    }
    for arguments in (
        [
            "-S.",
            "-B../objects",
            "-GNinja",
            *(f"-D{name}={text}" for name, text in settings.items()),
        ],
        ["--build", "../objects", f"-j{jobs}"],
        ["--install", "../objects", "--component", "libraries", "--prefix", out],
    ):
        if status := subprocess.call([os.environ.get("CMAKE_EXECUTABLE", "cmake"), *arguments]):
            sys.exit(status)


def _stop_jobs() -> None:
    """Each is a process group. Ninja stops them too, unless a broken pipe has ended it first."""
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            group = os.getpgid(int(process.name))
            if group != os.getpid() and os.getsid(int(process.name)) == os.getpid():
                os.killpg(group, signal.SIGTERM)


def _stop_with_parent() -> None:
    os.read(0, 1)  # standard input closes however the parent ends
    _stop_jobs()
    os.killpg(0, signal.SIGTERM)


if __name__ == "__main__":
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    gc.disable()  # this process is mostly imports, and makes little garbage
    _use_packaged_cmake()
    try:
        if sys.argv[3:]:
            _build_libraries(*sys.argv[1:])
        else:
            from scikit_build_core.build import build_wheel

            build_wheel(sys.argv[1], {"build.tool-args": f"-j{sys.argv[2]}"})
    finally:
        _stop_jobs()
