"""FlashMLA with every feature: our builds, cold and warm, beside its own setup.py.

    python benchmarks/speed/flashmla.py PYTHON OUT [--max-jobs N[,N…]] [--env NAME=VALUE]

PYTHON has a CUDA 13 build of torch, setuptools and ninja. OUT keeps the wheels and logs. Both sides
start with their sources and compilers on disk, and nothing compiled.
"""

import argparse
import os
import shutil
from pathlib import Path

from machine_code import compare
from our_build import (
    OurBuild,
    empty_cache,
    install_toolchain,
    installed_mb,
    our_build,
    report,
    turn_off_compression,
)
from own_build import OwnBuild, own_build
from peak_memory import OutOfMemoryError
from workers import simulation

import build_tools
from build_tools._build.compile.batches import batches

REPOSITORY = Path(__file__).resolve().parents[2]
DENSE = ("flashmla", "--feature", "dense")


def skip_spill_check(source: Path) -> None:
    """Its setup.py ends with that check, from a module that the archive lacks."""
    (source / "tests").mkdir(exist_ok=True)
    (source / "tests/__init__.py").touch()
    (source / "tests/kernelkit.py").write_text(
        "def check_kernel_reg_spill_in_artifact(*_, **__): return []"
    )


def checkout(folder: Path) -> Path:
    for part in ("kernels", "patches"):
        shutil.copytree(REPOSITORY / part / "flashmla", folder / part / "flashmla")
    return folder


def edit(workspace: Path, cache: Path, unit: str, number: int) -> dict[str, object]:
    """Adds a kernel to one unit, as a patch, so that all its stages run again."""
    tree = build_tools.fetch(build_tools.load_recipe("flashmla", workspace))
    first, second = tree.read(unit).decode().splitlines()[:2]
    added = f"+__global__ void edited_{number}(int* n) {{ *n = 1; }}"
    patch = f"--- a/{unit}\n+++ b/{unit}\n@@ -1,2 +1,3 @@\n {first}\n{added}\n {second}\n"
    (workspace / f"patches/flashmla/{9000 + number}-edit.patch").write_text(patch)
    built = our_build(workspace, cache, *DENSE)
    steps = built.result["timings"]["steps"]
    own = sum(step["seconds"] for step in steps if step["units"] == [unit])
    name = Path(unit).name
    return {"unit": name, "seconds": built.seconds, "its_steps": own, "more": built.seconds - own}


def our_builds(out: Path) -> OurBuild:
    """Returns the cold one."""
    first, cache, store = checkout(out / "first"), empty_cache(out / "cache"), out / "store"
    cold = our_build(first, cache, *DENSE, "--timings", store=store)
    cold.save(out / "cold.json")
    shutil.copy(cold.wheel, out)
    report(cold_seconds=cold.seconds, peak_gb=cold.peak_bytes / 1e9, estimate=cold.estimate_errors)
    report(simulation=simulation(cold.result["timings"], [2, 8, 32, 128]))
    # A second machine has the sources, and nothing else but the store.
    for name, elsewhere, options in (
        ("warm_cache", cache, ()),
        ("wheel_from_store", empty_cache(out / "bare", ["sources", "downloads"]), ("--locked",)),
        ("steps_from_store", empty_cache(out / "compilers"), ("--reuse", "objects")),
    ):
        again = our_build(checkout(out / name), elsewhere, *DENSE, *options, store=store)
        is_same = again.result["sha256"] == cold.result["sha256"]
        report(**{name: again.seconds}, faster=cold.seconds / again.seconds, same=is_same)
    plan = build_tools.plan(build_tools.load_recipe("flashmla", first))
    for number, batch in enumerate(batch for batch in batches(plan) if batch.text):
        report(first_edit=edit(first, cache, batch.units[0].source, number))
    plain = checkout(out / "uncompressed")
    turn_off_compression(plain / "kernels/flashmla/kernel.toml")
    larger = our_build(plain, cache, *DENSE, store=store).wheel
    sizes = [installed_mb(wheel) for wheel in (out / cold.wheel.name, larger)]
    report(installed_mb=sizes[0], uncompressed_mb=sizes[1], share=sizes[0] / sizes[1])
    return cold


def best_own_build(recipe: build_tools.Recipe, given: argparse.Namespace, out: Path) -> OwnBuild:
    finished = []
    for jobs in given.max_jobs.split(","):
        variables = dict(item.split("=", 1) for item in given.env) | {"MAX_JOBS": jobs}
        python, scratch = given.python.absolute(), out / f"own-{jobs}"
        try:
            theirs = own_build(recipe, python, scratch, variables, skip_spill_check)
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
    cold = our_builds(out)
    theirs = best_own_build(recipe, given, out)
    wheel = out / cold.wheel.name
    report(faster=theirs.seconds / cold.seconds, memory_share=cold.peak_bytes / theirs.peak_bytes)
    # No MAX_JOBS beats keeping every core busy.
    floor = theirs.processor_seconds / len(os.sched_getaffinity(0))
    report(own_seconds_with_no_core_idle=floor, faster=floor / cold.seconds)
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
