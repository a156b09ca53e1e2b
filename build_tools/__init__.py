"""Turn a vendored kernel fork into one wheel for every Python and torch.

The names below are the public API. Each is imported on first use, which keeps start-up quick.
"""

import importlib
from typing import TYPE_CHECKING

from build_tools._version import __version__

if TYPE_CHECKING:
    from build_tools._audit.audit import audit
    from build_tools._audit.findings import Finding
    from build_tools._audit.report import AuditReport
    from build_tools._backends.parse import parse_targets
    from build_tools._backends.target import Target
    from build_tools._commands.add.add import add
    from build_tools._commands.add.options import AddOptions
    from build_tools._commands.add.report import AddReport
    from build_tools._commands.build.build import BuildResult, build
    from build_tools._commands.bump.bump import abort_bump, bump, continue_bump
    from build_tools._commands.bump.check import PinCheck, check_pin
    from build_tools._commands.bump.options import BumpOptions
    from build_tools._commands.bump.report import BumpReport
    from build_tools._commands.cache.cache import CacheReport, cache_usage, prune_cache
    from build_tools._commands.doctor import Diagnosis, doctor
    from build_tools._commands.options import Options
    from build_tools._commands.patch.check import check_patches
    from build_tools._commands.patch.edit import PatchFileChange, edit_patches, save_patches
    from build_tools._commands.plan.plan import apply_patches, fetch, plan
    from build_tools._commands.publish.index import IndexResult, index
    from build_tools._commands.publish.matrix import Matrix, matrix
    from build_tools._commands.publish.rebuild import Rebuild, rebuild
    from build_tools._commands.publish.sdist import sdist
    from build_tools._commands.smoke.smoke import smoke
    from build_tools._patches.apply import PatchResult
    from build_tools._plan.model import Plan, Unit
    from build_tools._recipe.load import load_recipe, recipe_names
    from build_tools._recipe.lock import Lock, load_lock
    from build_tools._recipe.model import Recipe
    from build_tools._selftest.report import SmokeReport
    from build_tools._selftest.settings import SmokeOptions
    from build_tools._sources.tree import Tree
    from build_tools._util.errors import (
        BuildError,
        FetchError,
        InputError,
        KernelWheelsError,
        LockDriftError,
        PatchError,
        ToolchainError,
    )
    from build_tools._util.reporter import Progress, Reporter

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
    "_util.errors",
    "_util.reporter",
    "_commands.options",
    "_commands.smoke.smoke",  # early, since a GPU machine may have none of the dependencies
    "_commands.cache.cache",
    "_audit.audit",
    "_recipe.load",
    "_recipe.lock",
    "_backends.parse",
    "_plan.model",
    "_commands.plan.plan",
    "_commands.doctor",
    "_commands.build.build",
    "_commands.patch.edit",
    "_commands.patch.check",
    "_commands.add.add",
    "_commands.bump.check",
    "_commands.bump.bump",
    "_commands.publish.index",
    "_commands.publish.matrix",
    "_commands.publish.sdist",
    "_commands.publish.rebuild",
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
