"""Loads a library and writes what it defines: `describe.py OUT_FILE LIBRARY [NEEDED…]`.

It runs apart from the build, because loading runs the fork's static initialisers.
"""

import ctypes
import json
import os
import sys
from pathlib import Path
from typing import Any

_PROCESS = ctypes.CDLL(None)


def _text(function: Any) -> str:
    function.restype = ctypes.c_char_p
    result: bytes = function()
    return result.decode(errors="replace")


def _preload(path: str) -> None:
    """Lazily, which ctypes cannot do: a real libtorch names CUDA functions that are not here."""
    _PROCESS.dlopen.restype = ctypes.c_void_p
    if not _PROCESS.dlopen(os.fsencode(path), os.RTLD_LAZY | os.RTLD_GLOBAL):
        sys.exit(_text(_PROCESS.dlerror))


if __name__ == "__main__":
    out, library, *needed = sys.argv[1:]
    _PROCESS.dlerror()  # looked up now, since a look-up clears the last error
    for path in needed:
        _preload(path)
    description = json.loads(_text(ctypes.CDLL(library).kernel_wheels_describe))
    if recorded := getattr(_PROCESS, "kernel_wheels_recorded_schemas", None):
        description["schemas"] = _text(recorded).split("\f")[:-1]
    Path(out).write_text(json.dumps(description))
    os._exit(0)  # static destructors may expect a torch or a driver
