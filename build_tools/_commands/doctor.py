"""What this machine has and lacks. Only what a default build needs can fail it."""

import dataclasses
import functools
import importlib.metadata
import os
import platform
import shutil
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from packaging.version import Version

from build_tools._backends import device_backends
from build_tools._build import provision
from build_tools._commands.options import Options
from build_tools._recipe.load import load_recipe, recipe_names
from build_tools._recipe.lock import load_lock
from build_tools._toolchains import gcc
from build_tools._toolchains.model import conda_platform, versions
from build_tools._util import Cache, KernelWheelsError, Reporter, ToolchainError, counted
from build_tools._util.machine import read_resources
from build_tools._util.process import run

_LOW_DISK_GB = 5


@dataclass(frozen=True)
class Check:
    name: str
    status: Literal["ok", "absent", "problem"]  # absent: optional, and not here
    detail: str


@dataclass(frozen=True)
class Diagnosis:
    checks: tuple[Check, ...]

    @property
    def ok(self) -> bool:
        return all(check.status != "problem" for check in self.checks)

    def as_json(self) -> dict[str, Any]:
        return {"ok": self.ok, "checks": [dataclasses.asdict(check) for check in self.checks]}


def doctor(workspace: str | os.PathLike[str] = ".", options: Options | None = None) -> Diagnosis:
    """Check the machine and the workspace, without downloading or writing anything."""
    cache = (options or Options()).open_cache(Reporter())
    return Diagnosis(tuple(_checks(Path(workspace), cache)))


def _checks(workspace: Path, cache: Cache) -> Iterator[Check]:
    yield _check("platform", _platform)
    yield _check("git", lambda: run(["git", "--version"], failure=ToolchainError).strip())
    for package in ("cmake", "ninja", "scikit-build-core", "py-rattler"):
        yield _check(package, functools.partial(_package, package, "Reinstall kernel-wheels."))
    yield _check("resources", _resources)
    yield _check("cache", lambda: _cache(cache))
    yield _check("system g++", _system_gcc, optional=True)
    for backend in device_backends().values():
        for name, describe in backend.toolchains.doctor_checks().items():
            yield _check(name, describe, optional=True)
    advice = "Only --toolchain system and running a wheel need it."
    yield _check("torch", lambda: _package("torch", advice), optional=True)
    if (workspace / "kernels").is_dir():
        for name in recipe_names(workspace):
            yield _check(f"recipe {name}", functools.partial(_recipe, name, workspace, cache))


def _check(name: str, probe: Callable[[], str], optional: bool = False) -> Check:
    try:
        return Check(name, "ok", probe())
    except (KernelWheelsError, OSError) as error:
        return Check(name, "absent" if optional else "problem", str(error))


def _platform() -> str:
    subdir, (libc, version) = conda_platform(), platform.libc_ver()
    oldest = versions()["sysroot"]
    if libc != "glibc" or Version(version) < Version(oldest):
        raise ToolchainError(f"the provisioned compilers need glibc {oldest} or newer")
    return f"{subdir}, glibc {version}, Python {sys.version.split()[0]}"


def _package(name: str, advice: str) -> str:
    try:
        return importlib.metadata.version(name)
    except importlib.metadata.PackageNotFoundError:
        raise ToolchainError(f"not installed. {advice}") from None


def _resources() -> str:
    resources = read_resources()
    return f"{counted(resources.cpus, 'CPU')}, {resources.memory_gb:.1f} GB of memory available"


def _cache(cache: Cache) -> str:
    free = shutil.disk_usage(provision.require_buildable_cache(cache)).free / (1 << 30)
    warning = "; a CUDA toolchain and build may not fit" if free < _LOW_DISK_GB else ""
    return f"{cache.root}, {free:.0f} GB free{warning}"


def _system_gcc() -> str:
    compilers = gcc.on_machine()
    return f"gcc {compilers.gcc_version} at {compilers.cxx}"


def _recipe(name: str, workspace: Path, cache: Cache) -> str:
    recipe = load_recipe(name, workspace)
    lock = load_lock(recipe)
    if lock is None:
        return "no lock yet; the first build writes it"
    states = (
        f"{key} is {'' if provision.is_installed(pinned, cache) else 'not yet '}in the cache"
        for key, pinned in lock.toolchains.items()
    )
    return "; ".join(["locked", *states])
