"""The `pyproject.toml` that lets pip build a recipe's folder."""

import importlib.metadata
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

import tomlkit

from build_tools._recipe.model import Recipe
from build_tools._version import __version__

_NAME = "kernel-wheels"
_COMMENT = "Lets `pip install` build this folder's recipe."
_PACKAGE_PARENT = Path(__file__).resolve().parents[3]


def pyproject_for(recipe: Recipe, notes: list[str]) -> dict[Path, bytes]:
    """Empty if the recipe's folder has one."""
    path = recipe.folder / "pyproject.toml"
    if os.path.lexists(path):
        notes.append(
            f"{path.name} exists, and is left as it is. For pip to build the recipe, its "
            'build-backend must be "build_tools.backend".'
        )
        return {}
    required = own_requirement()
    if "file://" in required:
        notes.append(
            f"{path.name} takes {_NAME} from a path on this machine. Put a git URL there before "
            "others build the recipe with pip."
        )
    document = tomlkit.document().add(tomlkit.comment(_COMMENT))
    document["build-system"] = {"requires": [required], "build-backend": "build_tools.backend"}
    return {path: tomlkit.dumps(document).encode()}


def own_requirement() -> str:
    return requirement(_origin())


def requirement(origin: Mapping[str, Any]) -> str:
    """For this same tool. `origin` is as in `direct_url.json`, and empty for an index.

    A bare name would let pip take whichever project has that name on the user's index.
    """
    if not origin:
        return f"{_NAME}=={__version__}"
    url, fragments = origin["url"], []
    if vcs := origin.get("vcs_info"):
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
        url = url.replace("+file:///", "+file://localhost/")  # an older pip needs a host
    if sha256 := origin.get("archive_info", {}).get("hashes", {}).get("sha256"):
        fragments.append(f"sha256={sha256}")
    if folder := origin.get("subdirectory"):
        fragments.append(f"subdirectory={quote(folder)}")
    return f"{_NAME} @ {url}#{'&'.join(fragments)}".removesuffix("#")


def _origin() -> dict[str, Any]:
    """Where the running code came from, which need not be what is installed."""
    for installed in importlib.metadata.distributions(name=_NAME, path=[str(_PACKAGE_PARENT)]):
        if installed.read_text("RECORD"):
            return dict(json.loads(installed.read_text("direct_url.json") or "{}"))
    return {"url": _PACKAGE_PARENT.as_uri()}
