"""Turn a vendored kernel fork into one wheel for every Python and torch.

The imports below are the public API. Type checkers follow them. At run time each name is imported
on first use, which keeps start-up quick and lets `smoke` run with no dependency installed.
"""

import ast
import importlib
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from build_tools._audit.audit import audit as audit
    from build_tools._audit.findings import Finding as Finding
    from build_tools._audit.report import AuditReport as AuditReport
    from build_tools._backends.parse import parse_targets as parse_targets
    from build_tools._backends.target import Target as Target
    from build_tools._commands.add.add import add as add
    from build_tools._commands.add.options import AddOptions as AddOptions
    from build_tools._commands.add.report import AddReport as AddReport
    from build_tools._commands.build.build import BuildResult as BuildResult
    from build_tools._commands.build.build import build as build
    from build_tools._commands.bump.bump import abort_bump as abort_bump
    from build_tools._commands.bump.bump import bump as bump
    from build_tools._commands.bump.bump import continue_bump as continue_bump
    from build_tools._commands.bump.check import PinCheck as PinCheck
    from build_tools._commands.bump.check import check_pin as check_pin
    from build_tools._commands.bump.options import BumpOptions as BumpOptions
    from build_tools._commands.bump.report import BumpReport as BumpReport
    from build_tools._commands.cache.cache import CacheReport as CacheReport
    from build_tools._commands.cache.cache import cache_usage as cache_usage
    from build_tools._commands.cache.cache import prune_cache as prune_cache
    from build_tools._commands.develop.develop import develop as develop
    from build_tools._commands.develop.result import DevelopResult as DevelopResult
    from build_tools._commands.doctor import Diagnosis as Diagnosis
    from build_tools._commands.doctor import doctor as doctor
    from build_tools._commands.install.install import InstallResult as InstallResult
    from build_tools._commands.install.install import install as install
    from build_tools._commands.options import Options as Options
    from build_tools._commands.patch.check import check_patches as check_patches
    from build_tools._commands.patch.edit import PatchFileChange as PatchFileChange
    from build_tools._commands.patch.edit import edit_patches as edit_patches
    from build_tools._commands.patch.edit import save_patches as save_patches
    from build_tools._commands.plan.plan import apply_patches as apply_patches
    from build_tools._commands.plan.plan import fetch as fetch
    from build_tools._commands.plan.plan import plan as plan
    from build_tools._commands.publish.index import IndexResult as IndexResult
    from build_tools._commands.publish.index import index as index
    from build_tools._commands.publish.matrix import Matrix as Matrix
    from build_tools._commands.publish.matrix import matrix as matrix
    from build_tools._commands.publish.rebuild import Rebuild as Rebuild
    from build_tools._commands.publish.rebuild import rebuild as rebuild
    from build_tools._commands.publish.sdist import sdist as sdist
    from build_tools._commands.publish.workflows import write_workflows as write_workflows
    from build_tools._commands.smoke.smoke import smoke as smoke
    from build_tools._patches.apply import PatchResult as PatchResult
    from build_tools._plan.model import Plan as Plan
    from build_tools._plan.model import Unit as Unit
    from build_tools._recipe.load import load_recipe as load_recipe
    from build_tools._recipe.load import recipe_names as recipe_names
    from build_tools._recipe.lock import Lock as Lock
    from build_tools._recipe.lock import load_lock as load_lock
    from build_tools._recipe.model import Recipe as Recipe
    from build_tools._selftest.report import SmokeReport as SmokeReport
    from build_tools._selftest.settings import SmokeOptions as SmokeOptions
    from build_tools._sources.tree import Tree as Tree
    from build_tools._util.errors import BuildError as BuildError
    from build_tools._util.errors import FetchError as FetchError
    from build_tools._util.errors import InputError as InputError
    from build_tools._util.errors import KernelWheelsError as KernelWheelsError
    from build_tools._util.errors import LockDriftError as LockDriftError
    from build_tools._util.errors import PatchError as PatchError
    from build_tools._util.errors import ToolchainError as ToolchainError
    from build_tools._util.reporter import Progress as Progress
    from build_tools._util.reporter import Reporter as Reporter
    from build_tools._version import __version__ as __version__
else:
    _MODULE_OF = {
        alias.asname: node.module
        for node in ast.walk(ast.parse(Path(__file__).read_bytes()))
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
        if alias.asname
    }
    __all__ = sorted(_MODULE_OF)

    def __getattr__(name: str) -> object:
        if name not in _MODULE_OF:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(_MODULE_OF[name]), name)

    def __dir__() -> list[str]:
        return __all__
