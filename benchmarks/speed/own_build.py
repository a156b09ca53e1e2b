"""Builds a recipe's fork with its own setup.py, using the compilers that we would."""

import contextlib
import os
import resource
import shlex
import shutil
import subprocess
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import psutil

import build_tools
from build_tools._build import provision
from build_tools._plan.request import default_cuda
from build_tools._toolchains import libtorch

SPARE_BYTES = 2.5e9
SAMPLE_SECONDS = 0.1


class OutOfMemoryError(Exception):
    """The fork's build was stopped, as a machine without swap may hang instead."""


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


def _wait(build: subprocess.Popen[bytes]) -> int:
    """How far the machine's available memory fell."""
    before = least = psutil.virtual_memory().available
    while build.poll() is None:
        least = min(least, psutil.virtual_memory().available)
        if least < SPARE_BYTES:
            # Ninja gives each compiler a process group of its own.
            root = psutil.Process(build.pid)
            for process in (root, *root.children(recursive=True)):
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
            raise OutOfMemoryError(f"stopped at {(before - least) / 1e9:.1f} GB of memory")
        time.sleep(SAMPLE_SECONDS)
    if build.returncode:
        raise subprocess.CalledProcessError(build.returncode, build.args)
    return before - least


def own_build(
    recipe: build_tools.Recipe,
    python: Path,
    scratch: Path,
    variables: dict[str, str],
    added_files: Mapping[str, str],
) -> OwnBuild:
    whole = replace(recipe, source=replace(recipe.source, only=(), exclude=()))
    source = shutil.copytree(build_tools.fetch(whole).root, scratch / "source")
    for name, text in added_files.items():
        (source / name).parent.mkdir(exist_ok=True)
        (source / name).write_text(text)
    env = os.environ | _environment(recipe, python, scratch / "cuda") | variables
    started, used = time.monotonic(), _processor_seconds()
    with (scratch / "build.log").open("w") as log:
        command = [str(python), "setup.py", "bdist_wheel"]
        with subprocess.Popen(command, cwd=source, env=env, stdout=log, stderr=log) as build:
            peak = _wait(build)
    seconds = time.monotonic() - started
    return OwnBuild(next(source.glob("dist/*.whl")), seconds, _processor_seconds() - used, peak)
