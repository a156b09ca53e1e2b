"""What the module's `.so` file does when it is imported, or opened by `torch.ops.load_library`.

It runs on its own, since the file may be opened before its package is imported, or without it.
"""

import hashlib
import importlib
import os
import sys
import types
from pathlib import Path
from typing import Any

_FOLDER = Path(__file__).absolute().parent


def fill(name: str, module: types.ModuleType) -> None:
    is_imported = sys.modules.get(name) is module and hasattr(module, "__path__")
    package = name if is_imported else _private_package()
    importlib.import_module("._loader", package).populate(vars(module))


def register(name: str, assignment: tuple[Any, int]) -> None:
    """Finishes ctypes' `library._handle = handle`, which the file has intercepted."""
    library, handle = assignment
    library.__class__ = type(library).__base__
    library._handle = handle
    try:
        fill(name, types.ModuleType(name))
    except ImportError as error:
        raise OSError(str(error)) from error  # what callers expect of a library that cannot load


def _private_package() -> str:
    name = f"_kernel_wheels_{hashlib.sha256(os.fsencode(_FOLDER)).hexdigest()[:16]}"
    package = types.ModuleType(name)
    package.__path__ = [str(_FOLDER)]
    sys.modules.setdefault(name, package)
    return name
