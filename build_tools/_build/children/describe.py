"""Loads a library and writes what it defines: `describe.py OUT_FILE LIBRARY TORCH_STUB [NEEDED…]`.

It runs apart from the build, because loading runs the fork's static initialisers.
"""

import ctypes
import json
import os
import sys
from pathlib import Path
from typing import Any


def _text(function: Any) -> str:
    function.restype = ctypes.c_char_p
    result: bytes = function()
    return result.decode(errors="replace")


if __name__ == "__main__":
    out, library, *needed = sys.argv[1:]
    torch_stub, *_ = [ctypes.CDLL(path) for path in needed]
    description = json.loads(_text(ctypes.CDLL(library).kernel_wheels_describe))
    description["schemas"] = _text(torch_stub.kernel_wheels_recorded_schemas).split("\f")[:-1]
    Path(out).write_text(json.dumps(description))
    os._exit(0)  # static destructors may expect a torch or a driver
