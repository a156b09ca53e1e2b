"""Turn a vendored kernel fork into one wheel for every Python and torch.

The names below are the public API. Each is imported on first use, which keeps start-up quick.
"""

import importlib
from typing import TYPE_CHECKING

from build_tools._version import __version__

if TYPE_CHECKING:
    from build_tools._add.add import add
    from build_tools._add.options import AddOptions
    from build_tools._add.report import AddReport
    from build_tools._audit.audit import audit
    from build_tools._audit.findings import Finding
    from build_tools._audit.report import AuditReport
    from build_tools._bump.bump import abort_bump, bump, continue_bump
    from build_tools._bump.check import PinCheck, check_pin
    from build_tools._bump.options import BumpOptions
    from build_tools._bump.report import BumpReport
    from build_tools._errors import (
        BuildError,
        FetchError,
        InputError,
        KernelWheelsError,
        LockDriftError,
        PatchError,
        ToolchainError,
    )
    from build_tools._patches.apply import PatchResult
    from build_tools._plan.model import Plan, Unit
    from build_tools._publish.index import IndexResult, index
    from build_tools._publish.matrix import Matrix, matrix
    from build_tools._publish.rebuild import Rebuild, rebuild
    from build_tools._publish.sdist import sdist
    from build_tools._recipe.load import load_recipe, recipe_names
    from build_tools._recipe.lock import Lock, load_lock
    from build_tools._recipe.model import Recipe
    from build_tools._report import Progress, Reporter
    from build_tools._selftest.report import SmokeReport
    from build_tools._selftest.settings import SmokeOptions
    from build_tools._sources.tree import Tree
    from build_tools._targets.parse import parse_targets
    from build_tools._targets.target import Target
    from build_tools._workflows.build import BuildResult, build
    from build_tools._workflows.cache import CacheReport, cache_usage, prune_cache
    from build_tools._workflows.doctor import Diagnosis, doctor
    from build_tools._workflows.options import Options
    from build_tools._workflows.patch_check import check_patches
    from build_tools._workflows.patch_edit import PatchFileChange, edit_patches, save_patches
    from build_tools._workflows.plan import apply_patches, fetch, plan
    from build_tools._workflows.smoke import smoke

__all__ = [
    "AddOptions",
    "AddReport",
    "AuditReport",
    "BuildError",
    "BuildResult",
    "BumpOptions",
    "BumpReport",
    "CacheReport",
    "Diagnosis",
    "FetchError",
    "Finding",
    "IndexResult",
    "InputError",
    "KernelWheelsError",
    "Lock",
    "LockDriftError",
    "Matrix",
    "Options",
    "PatchError",
    "PatchFileChange",
    "PatchResult",
    "PinCheck",
    "Plan",
    "Progress",
    "Rebuild",
    "Recipe",
    "Reporter",
    "SmokeOptions",
    "SmokeReport",
    "Target",
    "ToolchainError",
    "Tree",
    "Unit",
    "__version__",
    "abort_bump",
    "add",
    "apply_patches",
    "audit",
    "build",
    "bump",
    "cache_usage",
    "check_patches",
    "check_pin",
    "continue_bump",
    "doctor",
    "edit_patches",
    "fetch",
    "index",
    "load_lock",
    "load_recipe",
    "matrix",
    "parse_targets",
    "plan",
    "prune_cache",
    "rebuild",
    "recipe_names",
    "save_patches",
    "sdist",
    "smoke",
]

# In the order of the data flow, so that finding a name imports no later stage.
_MODULES = (
    "_errors",
    "_report",
    "_workflows.options",
    "_workflows.smoke",  # early, since a GPU machine may have none of the dependencies
    "_workflows.cache",
    "_audit.audit",
    "_recipe.load",
    "_recipe.lock",
    "_targets.parse",
    "_plan.model",
    "_workflows.plan",
    "_workflows.doctor",
    "_workflows.build",
    "_workflows.patch_edit",
    "_workflows.patch_check",
    "_add.add",
    "_bump.check",
    "_bump.bump",
    "_publish.index",
    "_publish.matrix",
    "_publish.sdist",
    "_publish.rebuild",
)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module in _MODULES if name in __all__ else ():
            members = vars(importlib.import_module(f"{__name__}.{module}"))
            if name in members:
                return members[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
