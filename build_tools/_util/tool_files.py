"""This tool's own files. They are inputs of every wheel, which ships the bridge and the loader."""

import functools
from pathlib import Path

from build_tools._util.files import fingerprint, sha256

_PACKAGE = Path(__file__).parent.parent


@functools.cache
def tool_files() -> dict[str, bytes]:
    """The content of each file, by its path in the package."""
    paths = (p for p in _PACKAGE.rglob("*") if "__pycache__" not in p.parts and p.is_file())
    return {str(path.relative_to(_PACKAGE)): path.read_bytes() for path in paths}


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
