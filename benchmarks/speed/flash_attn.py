"""A fixed sample of flash-attn's units: our cold build beside its own setup.py.

    python benchmarks/speed/flash_attn.py PYTHON OUT [--archs 90[,120…]]

PYTHON is as for flashmla.py. OUT also gets the wheel without compression, for load_time.py.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import tomlkit
from machine_code import compare
from our_build import (
    empty_cache,
    install_toolchain,
    installed_mb,
    our_build,
    report,
    turn_off_compression,
)
from own_build import own_build

import build_tools

FOLDER = "csrc/flash_attn"
SAMPLE = [
    f"{FOLDER}/src/flash_{name}_sm80.cu"
    for name in ("fwd_hdim64_fp16_causal", "fwd_hdim128_bf16_causal", "bwd_hdim96_bf16_causal")
]


def write_recipe(workspace: Path, archs: list[str]) -> Path:
    command = [sys.executable, "-m", "build_tools", "-C", str(workspace), "add", "flash-attn"]
    command += ["--pypi", "flash-attn==2.8.3.post2", "--no-check", "--abi", "stable"]
    workspace.mkdir()
    subprocess.run(command, stdout=sys.stderr, check=True)
    path = workspace / "kernels/flash-attn/kernel.toml"
    document: Any = tomlkit.parse(path.read_text())
    document["library"]["archs"] = archs
    document["units"] = [
        {"sources": [f"{FOLDER}/flash_api.cpp", *SAMPLE]},
        {"sources": [f"{FOLDER}/src/*.cu"], "exclude": SAMPLE, "feature": "rest"},
    ]
    document["features"] = {"rest": {"description": "The units outside the sample."}}
    path.write_text(tomlkit.dumps(document))
    return path


def keep_sample(source: Path) -> None:
    script = source / "setup.py"
    others = re.compile(rf' *"(?!{"|".join(SAMPLE)}){FOLDER}/src/\w+\.cu",\n')
    script.write_text(others.sub("", script.read_text()))


def own_unit_seconds(scratch: Path) -> float:
    rows = next(scratch.glob("source/build/temp*/.ninja_log")).read_text().splitlines()[1:]
    cells = (row.split("\t") for row in rows)
    return sum(int(end) - int(start) for start, end, _, path, _ in cells if "_sm80" in path) / 1e3


def main(given: argparse.Namespace) -> None:
    out, archs = given.out.resolve(), given.archs.split(",")
    out.mkdir(parents=True)
    workspace, cache = out / "workspace", empty_cache(out / "cache")
    path = write_recipe(workspace, archs)
    recipe = build_tools.load_recipe("flash-attn", workspace)
    install_toolchain(recipe)
    variables = {
        "FLASH_ATTENTION_FORCE_BUILD": "TRUE",
        "FLASH_ATTN_CUDA_ARCHS": ";".join(archs),
        "MAX_JOBS": str(len(os.sched_getaffinity(0))),
        "NVCC_THREADS": "1",
    }
    theirs = own_build(recipe, given.python.absolute(), out / "own", variables, keep_sample)
    ours = our_build(workspace, cache, "flash-attn", "--timings")
    wheel = Path(shutil.copy(ours.wheel, out / "compressed.whl"))
    report(own_seconds=theirs.seconds, seconds=ours.seconds, faster=theirs.seconds / ours.seconds)
    ours.save(out / "cold.json")
    report(estimate=ours.estimate_errors)
    by_tool: dict[str, float] = {}
    for step in (s for s in ours.result["timings"]["steps"] if set(s["units"]) & set(SAMPLE)):
        for stage in step["stages"]:
            by_tool[stage["tool"]] = by_tool.get(stage["tool"], 0) + stage["end"] - stage["start"]
    own, units = own_unit_seconds(out / "own"), sum(by_tool.values())
    report(own_device_units=own, device_units=units, faster=own / units, by_tool=by_tool)
    report(own_peak_gb=theirs.peak_bytes / 1e9, peak_gb=ours.peak_bytes / 1e9)
    report(machine_code=compare(ours.wheel, theirs.wheel))
    turn_off_compression(path)
    larger = shutil.copy(our_build(workspace, cache, "flash-attn").wheel, out / "uncompressed.whl")
    report(installed_mb=installed_mb(wheel), uncompressed_mb=installed_mb(Path(larger)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("python", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--archs", default="90")
    main(parser.parse_args())
