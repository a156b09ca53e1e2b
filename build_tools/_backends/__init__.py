"""One folder for each vendor. The other layers use only `protocol.py` and the functions here."""

import importlib
from pathlib import Path

from build_tools._backends.protocol import Backend
from build_tools._recipe.model import BACKENDS, Recipe


def backend_named(name: str) -> Backend:
    backend: Backend = importlib.import_module(f"{__name__}.{name}").BACKEND
    return backend


def backend_of(recipe: Recipe) -> Backend:
    return backend_named(recipe.library.backend)


def device_backends() -> dict[str, Backend]:
    return {name: backend_named(name) for name in BACKENDS if name != "cpu"}


def vendor_words(*except_for: str) -> list[str]:
    """Such as `cuda`, as forks write it in macros, namespaces and functions."""
    others = (backend for name, backend in device_backends().items() if name not in except_for)
    return [word for backend in others for word in backend.forks.words]


def backend_files(name: str) -> list[Path]:
    """The data file of that name, from each backend that has one."""
    return [*filter(Path.exists, (Path(__file__).parent / folder / name for folder in BACKENDS))]
