"""This tool's own files. They are inputs of every wheel, which ships the bridge and the loader."""

import functools
import os
from pathlib import Path

from build_tools._util.files import fingerprint, sha256

_PACKAGE = Path(__file__).parent.parent


@functools.cache
def tool_files() -> dict[str, bytes]:
    """The content of each file, by its path in the package."""
    files: dict[str, bytes] = {}
    for folder, inner, names in os.walk(_PACKAGE):
        inner[:] = (name for name in inner if name != "__pycache__")
        prefix = f"{folder}/".removeprefix(f"{_PACKAGE}/")
        files |= {prefix + name: Path(folder, name).read_bytes() for name in names}
    return files


@functools.cache
def tool_fingerprint() -> str:
    return fingerprint({path: sha256(content) for path, content in tool_files().items()})


def tool_folder(folder: str, prefix: str) -> dict[str, bytes]:
    """The files in one of the package's folders, with `prefix` in place of that folder."""
    return {
        prefix + path.removeprefix(folder): content
        for path, content in tool_files().items()
        if path.startswith(f"{folder}/")
    }
