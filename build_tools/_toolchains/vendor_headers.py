"""A backend's headers that conda-forge lacks, taken from a pinned wheel on the package index."""

from pathlib import Path

from build_tools._sources.pypi import pypi_tree
from build_tools._sources.tree import Selection
from build_tools._toolchains.model import versions
from build_tools._util.cache import Cache
from build_tools._util.errors import FetchError, ToolchainError

SPEC_PREFIX = "headers of "


def header_specs(backend: str) -> list[str]:
    """As the lock names them."""
    pin = versions()["headers"].get(backend)
    return [f"{SPEC_PREFIX}{pin['pypi']} {pin['version']} {pin['sha256']}"] if pin else []


def header_folders(backend: str, cache: Cache) -> tuple[Path, ...]:
    pin = versions()["headers"].get(backend)
    if pin is None:
        return ()
    selection = Selection(tuple(f"{pin['include']}/{part}" for part in pin["only"]), ())
    try:
        tree = pypi_tree(pin["pypi"], pin["version"], pin["sha256"], selection, cache)
    except FetchError as error:
        raise ToolchainError(f"the {backend} headers could not be had: {error}") from error
    return (tree.root / pin["include"],)
