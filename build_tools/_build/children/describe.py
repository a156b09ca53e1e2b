"""Loads a library and writes what it defines: `describe.py OUT_FILE MODULE LIBRARY [NEEDED…]`.

It runs apart from the build, because loading runs the fork's static initialisers.
"""

import ctypes
import json
import os
import sys
from pathlib import Path
from typing import Any, NoReturn

_PROCESS = ctypes.CDLL(None)


class StandIn:
    """For a module or a value that only the user's process has, such as torch or a dtype.

    The fork's module block may keep it, call it and take its attributes. Reading a value from it
    raises, so nothing that the build records can depend on a made-up value.
    """

    def __init__(self, name: str) -> None:
        self.__name = name

    def __getattr__(self, name: str) -> "StandIn":
        return StandIn(f"{self.__name}.{name}")

    def __getitem__(self, _: object) -> "StandIn":
        return StandIn(f"an item of {self.__name}")

    def __call__(self, *_: object, **__: object) -> "StandIn":
        return StandIn(f"{self.__name}()")

    def _refuse(self, *_: object) -> NoReturn:
        raise TypeError(f"the value of {self.__name} is not known")

    __bool__ = __str__ = __repr__ = __index__ = __float__ = __iter__ = __len__ = __eq__ = _refuse
    __hash__ = object.__hash__


def _describe(module: str, library: str) -> Any:
    names = []

    def stand_in(name: str) -> StandIn:
        names.append(name)
        return StandIn(name)

    describe = ctypes.PyDLL(library).kernel_wheels_describe
    description = json.loads(_text(describe, module.encode(), ctypes.py_object(stand_in)))
    return description | {"stand_ins": list(dict.fromkeys(names))}


def _text(function: Any, *arguments: object) -> str:
    function.restype = ctypes.c_char_p
    result: bytes = function(*arguments)
    return result.decode(errors="replace")


def _preload(path: str) -> None:
    """Lazily, which ctypes cannot do: a real libtorch names CUDA functions that are not here."""
    _PROCESS.dlopen.restype = ctypes.c_void_p
    if not _PROCESS.dlopen(os.fsencode(path), os.RTLD_LAZY | os.RTLD_GLOBAL):
        sys.exit(_text(_PROCESS.dlerror))


if __name__ == "__main__":
    out, module, library, *needed = sys.argv[1:]
    _PROCESS.dlerror()  # looked up now, since a look-up clears the last error
    for path in needed:
        _preload(path)
    description = _describe(module, library)
    if recorded := getattr(_PROCESS, "kernel_wheels_recorded_schemas", None):
        description["schemas"] = _text(recorded).split("\f")[:-1]
    Path(out).write_text(json.dumps(description))
    os._exit(0)  # static destructors may expect a torch or a driver
