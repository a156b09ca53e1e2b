"""FlashMLA with every feature: our builds, cold and warm, beside its own setup.py.

    python benchmarks/speed/flashmla.py PYTHON OUT [--max-jobs N[,N…]] [--env NAME=VALUE]

PYTHON has a CUDA 13 build of torch, setuptools and ninja. OUT keeps the wheels and logs. Both sides
start with their sources and compilers on disk, and nothing compiled.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from machine_code import compare
from own_build import OutOfMemoryError, OwnBuild, own_build

import build_tools
from build_tools._build import provision
from build_tools._plan.request import default_cuda
from build_tools._toolchains import unlocked
from build_tools._util.cache import cache_root

REPOSITORY = Path(__file__).resolve().parents[2]
INSTANCES = "csrc/cuda_kernels/sm100/decode/sparse/head64/instantiations"
# Its setup.py ends with a check for spills, from a module that the archive lacks.
NO_SPILL_CHECK = {
    "tests/__init__.py": "",
    "tests/kernelkit.py": "def check_kernel_reg_spill_in_artifact(*_, **__): return []",
}


def checkout(folder: Path) -> Path:
    for part in ("kernels", "patches"):
        shutil.copytree(REPOSITORY / part / "flashmla", folder / part / "flashmla")
    return folder


def empty_cache(folder: Path) -> Path:
    folder.mkdir()
    for shared in ("toolchains", "downloads", "sources"):
        (folder / shared).symlink_to(cache_root() / shared)
    return folder


def build(workspace: Path, cache: Path, *options: str) -> tuple[float, dict[str, Any]]:
    command = [sys.executable, "-m", "build_tools", "-C", str(workspace), "build", "flashmla"]
    command += ["--feature", "dense", "--cache", str(cache), "--json", *options]
    started = time.monotonic()
    with (workspace / "build.log").open("a") as log:
        said = subprocess.run(command, stdout=subprocess.PIPE, stderr=log, check=True).stdout
    return time.monotonic() - started, json.loads(said)["wheels"][0]


def edit(workspace: Path, cache: Path, number: int) -> dict[str, float]:
    """Adds a kernel to one unit, as a patch, so that all its stages run again."""
    unit = f"{INSTANCES}/v41_h64.cu"
    tree = build_tools.fetch(build_tools.load_recipe("flashmla", workspace))
    first = tree.read(unit).decode().splitlines()[0]
    added = f"+__global__ void edited(int* n) {{ *n = {number}; }}"
    patch = f"--- a/{unit}\n+++ b/{unit}\n@@ -1,2 +1,3 @@\n {first}\n{added}\n \n"
    (workspace / "patches/flashmla/9999-edit.patch").write_text(patch)
    seconds, result = build(workspace, cache)
    own = sum(step["seconds"] for step in result["timings"]["steps"] if step["units"] == [unit])
    return {"seconds": seconds, "the_unit_s_steps": own}


def report(**figures: object) -> None:
    rounded = json.loads(json.dumps(figures), parse_float=lambda text: round(float(text), 2))
    print(json.dumps(rounded), flush=True)


def install_toolchain(recipe: build_tools.Recipe) -> None:
    cache = build_tools.Options().open_cache(build_tools.Reporter())
    build_tools.plan(recipe)
    cuda, lock = default_cuda(recipe), build_tools.load_lock(recipe)
    locked = lock.toolchains.get(provision.lock_name(recipe, cuda)) if lock else None
    provision.provisioned(recipe, provision.pin(recipe, cuda, locked, cache), cache)
    unlocked.find_sccache(cache, may_install=True)


def our_builds(out: Path) -> tuple[Path, float]:
    """The cold build's wheel and seconds."""
    first, cache = checkout(out / "first"), empty_cache(out / "cache")
    cold, result = build(first, cache, "--timings")
    wheel = Path(shutil.copy(result["wheel"], out))
    report(cpus=len(os.sched_getaffinity(0)), cold_seconds=cold)
    report(nothing_changed_seconds=build(first, cache)[0])
    warm, again = build(checkout(out / "second"), cache)
    is_same = again["sha256"] == result["sha256"]
    report(fresh_checkout_seconds=warm, faster=cold / warm, same=is_same)
    # As on another machine: no build folder and no finished wheel, only sccache's store.
    elsewhere = empty_cache(out / "elsewhere")
    (elsewhere / "sccache").symlink_to(cache / "sccache")
    shared, again = build(checkout(out / "third"), elsewhere)
    is_same = again["sha256"] == result["sha256"]
    report(
        sccache_alone_seconds=shared, faster=cold / shared, same=is_same, **again["compile_cache"]
    )
    report(first_edit=edit(first, cache, 1), next_edit=edit(first, cache, 2))
    return wheel, cold


def best_own_build(recipe: build_tools.Recipe, given: argparse.Namespace, out: Path) -> OwnBuild:
    finished = []
    for jobs in given.max_jobs.split(","):
        variables = dict(item.split("=", 1) for item in given.env) | {"MAX_JOBS": jobs}
        python, scratch = given.python.absolute(), out / f"own-{jobs}"
        try:
            theirs = own_build(recipe, python, scratch, variables, NO_SPILL_CHECK)
        except OutOfMemoryError as error:
            report(max_jobs=jobs, own_build=str(error))
            continue
        report(max_jobs=jobs, own_seconds=theirs.seconds, own_peak_gb=theirs.peak_bytes / 1e9)
        finished.append(theirs)
    if not finished:
        raise SystemExit("The fork's own build does not fit in memory. Lower --max-jobs.")
    return min(finished, key=lambda theirs: theirs.seconds)


def main(given: argparse.Namespace) -> None:
    out = given.out.resolve()
    out.mkdir(parents=True)
    recipe = build_tools.load_recipe("flashmla", REPOSITORY)
    install_toolchain(recipe)
    theirs = best_own_build(recipe, given, out)
    wheel, cold = our_builds(out)
    report(own_seconds=theirs.seconds, faster=theirs.seconds / cold)
    # No MAX_JOBS beats keeping every core busy.
    floor = theirs.processor_seconds / len(os.sched_getaffinity(0))
    report(own_seconds_with_no_core_idle=floor, faster=floor / cold)
    sizes = [path.stat().st_size / 1e6 for path in (wheel, theirs.wheel)]
    report(wheel_mb=sizes[0], own_wheel_mb=sizes[1], share=sizes[0] / sizes[1])
    report(machine_code=compare(wheel, theirs.wheel))


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("python", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--max-jobs", default=str(len(os.sched_getaffinity(0))))
    parser.add_argument("--env", action="append", default=[], help="for the fork's setup.py")
    main(parser.parse_args())
