"""The parts of a toolchain that are wheels on a package index, not conda packages."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from build_tools._sources.pypi import pypi_tree
from build_tools._sources.releases import Releases
from build_tools._sources.tree import Selection
from build_tools._util import Cache, FetchError, InputError, ToolchainError

FILE_PREFIX = "pypi/"  # where a conda package has its subdir


def pin(project: str, release: str, platform: str, cache: Cache) -> dict[str, str]:
    """As the lock has it. Its libraries are the same for every Python."""
    try:
        releases = Releases(project, cache)
        file = releases.first_ending(releases.resolve(release), f"_{platform}.whl")
    except (FetchError, InputError) as error:
        raise ToolchainError(f"cannot get {project} {release}: {error}") from error
    assert file.sha256
    return {FILE_PREFIX + file.filename: file.sha256}


def release_of(file: str) -> tuple[str, str]:
    """The project and its version."""
    project, version, *_ = file.removeprefix(FILE_PREFIX).split("-")
    return canonicalize_name(project), version


def unpacked(file: str, sha256: str, selection: Selection, cache: Cache) -> Path:
    project, version = release_of(file)
    return unpacked_pin({"pypi": project, "version": version, "sha256": sha256}, selection, cache)


def unpacked_pin(wheel: Mapping[str, Any], selection: Selection, cache: Cache) -> Path:
    """`wheel` is as a backend's `versions.json` has it."""
    project, version = wheel["pypi"], wheel["version"]
    try:
        return pypi_tree(project, version, wheel["sha256"], selection, cache).root
    except FetchError as error:
        raise ToolchainError(f"cannot get {project} {version}: {error}") from error
