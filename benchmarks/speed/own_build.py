"""Builds a recipe's fork with its own setup.py, using the compilers that we would."""

import os
import resource
import shlex
import shutil
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from peak_memory import wait_for_peak

import build_tools
from build_tools._build import provision
from build_tools._plan.request import default_cuda
from build_tools._toolchains import libtorch


@dataclass(frozen=True)
class OwnBuild:
    wheel: Path
    seconds: float
    processor_seconds: float
    peak_bytes: int


def _processor_seconds() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def _environment(recipe: build_tools.Recipe, python: Path, home: Path) -> dict[str, str]:
    """`home` becomes a toolkit as NVIDIA lays it out, with the headers that real ATen includes."""
    packages = (*recipe.toolchain.packages, *libtorch.CUDA_PACKAGES)
    recipe = replace(recipe, toolchain=replace(recipe.toolchain, packages=packages))
    cache = build_tools.Options().open_cache(build_tools.Reporter())
    pinned = provision.pin(recipe, default_cuda(recipe), None, cache)
    compilers = provision.provisioned(recipe, pinned, cache).compilers
    (home / "bin").mkdir(parents=True)
    (home / "bin/nvcc").write_text(f'#!/bin/sh\nexec {shlex.quote(str(compilers.device))} "$@"\n')
    (home / "bin/nvcc").chmod(0o755)
    top = compilers.include[0].parent
    for name, target in {
        "include": top / "include",
        "lib64": top / "lib",
        "targets": top.parent,
    }.items():
        (home / name).symlink_to(target)
    return {
        "CUDA_HOME": str(home),
        "CC": str(compilers.cc),
        "CXX": str(compilers.cxx),
        "LDSHARED": f"{compilers.cc} -shared",
        "LDCXXSHARED": f"{compilers.cxx} -shared",
        "PATH": os.pathsep.join([str(python.parent), str(home / "bin"), os.environ["PATH"]]),
    }


def own_build(
    recipe: build_tools.Recipe,
    python: Path,
    scratch: Path,
    variables: dict[str, str],
    edit: Callable[[Path], None],
) -> OwnBuild:
    """`edit` may change a copy of the fork first."""
    whole = replace(recipe, source=replace(recipe.source, only=(), exclude=()))
    source = shutil.copytree(build_tools.fetch(whole).root, scratch / "source")
    edit(source)
    env = os.environ | _environment(recipe, python, scratch / "cuda") | variables
    started, used = time.monotonic(), _processor_seconds()
    with (scratch / "build.log").open("w") as log:
        command = [str(python), "setup.py", "bdist_wheel"]
        with subprocess.Popen(command, cwd=source, env=env, stdout=log, stderr=log) as build:
            peak = wait_for_peak(build)
    seconds = time.monotonic() - started
    return OwnBuild(next(source.glob("dist/*.whl")), seconds, _processor_seconds() - used, peak)
