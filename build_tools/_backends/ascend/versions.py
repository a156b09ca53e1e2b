"""Which CANN, project and torch-npu belong together.

The table in versions.json follows COMPATIBILITY.en.md of Huawei's torch-npu repository.
"""

import json
import posixpath
import re
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from build_tools._recipe.model import OpPackageSettings, Recipe
from build_tools._sources.tree import Tree
from build_tools._util import InputError, listing

VERSIONS = json.loads(Path(__file__).with_name("versions.json").read_bytes())
_TORCH_NPU: dict[str, list[str]] = VERSIONS["torch_npu_by_cann"]


def stated_version(version_info: bytes) -> str | None:
    """The major and minor version in a `version.info` file."""
    match = re.search(rb'(?m)^Version="?(\d+\.\d+)', version_info)
    return match[1].decode() if match else None


def check_recipe(recipe: Recipe, settings: OpPackageSettings, fork: Tree, notes: list[str]) -> None:
    path = posixpath.normpath(f"{settings.project}/version.info")
    stated = stated_version(fork.read(path)) if path in fork.file_set else None
    if settings.cann is None:
        hint = f". {path} says {stated}" if stated else ""
        notes.append(
            f"the versions of CANN and torch-npu are not checked: op_package.cann is not set{hint}"
        )
    elif stated not in (None, settings.cann):
        raise InputError(
            f"{recipe.path}: op_package.cann is {settings.cann}, but {path} says that this pin is "
            f"for CANN {stated}. Change the key, or choose another pin."
        )
    elif settings.cann in _TORCH_NPU:
        _check_torch_npu(recipe, settings.cann)
    else:
        notes.append(
            f"the version of torch-npu is not checked: its releases are known only for CANN "
            f"{listing(list(_TORCH_NPU))}"
        )


def _check_torch_npu(recipe: Recipe, cann: str) -> None:
    requirements = map(Requirement, recipe.wheel.dependencies)
    limits = [r.specifier for r in requirements if canonicalize_name(r.name) == "torch-npu"]
    allowed = {
        release: series
        for series, releases in _TORCH_NPU.items()
        for release in releases
        if all(release in limit for limit in limits)
    }
    if others := [release for release, series in allowed.items() if series != cann]:
        problem = f"allows torch-npu {others[-1]}, which is for CANN {allowed[others[-1]]}"
    elif not allowed:
        problem = "allows no known torch-npu"
    else:
        return
    raise InputError(
        f"{recipe.path}: wheel.dependencies {problem}, but op_package.cann is {cann}. "
        f'Write "{_requirement_for(cann)}".'
    )


def _requirement_for(cann: str) -> str:
    own = _TORCH_NPU[cann]
    between = Requirement(f"torch-npu>={own[0]},<={own[-1]}").specifier
    others = (r for rows in _TORCH_NPU.values() for r in rows if r in between and r not in own)
    return ",".join([f"torch-npu>={own[0]}", f"<={own[-1]}", *(f"!={r}" for r in others)])
