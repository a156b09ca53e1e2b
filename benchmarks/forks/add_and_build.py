"""Takes real packages through `add` and `build`, and gathers what run_tests.py needs.

    python benchmarks/forks/add_and_build.py OUT [--backend cuda] [--arch sm_90] [NAME…]

`--torch` is the release on the GPU machine, for the forks that need the libtorch ABI.
"""

import argparse
import json
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import tomlkit

from build_tools._util.cache import cache_root

HERE = Path(__file__).resolve().parent


def tool(workspace: Path, *arguments: str) -> dict[str, Any]:
    command = [sys.executable, "-m", "build_tools", "-C", str(workspace), *arguments, "--json"]
    return dict(json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout))


def leave_out(recipe: Path, globs: list[str]) -> None:
    """Puts these units behind a feature that is off, to fit the build on a small machine."""
    document: Any = tomlkit.parse(recipe.read_text())
    document["units"][0]["exclude"] = globs
    document["units"].append({"sources": globs, "feature": "rest"})
    document["features"] = {"rest": {"description": "The units that the benchmark leaves out."}}
    recipe.write_text(tomlkit.dumps(document))


def build(name: str, fork: dict[str, Any], given: argparse.Namespace) -> dict[str, Any]:
    workspace, out = given.out / "workspace", given.out / name
    for stale in (workspace / "kernels" / name, workspace / "patches" / name, out):
        shutil.rmtree(stale, ignore_errors=True)
    options = [*fork.get("add", ()), *(["--torch", given.torch] if fork.get("tied") else [])]
    if given.backend != "cuda":
        options += ["--backend", given.backend, "--arch", given.arch]
    if given.no_check:
        options += ["--no-check", "--abi", "libtorch" if fork.get("tied") else "stable"]
    added = tool(workspace, "add", name, "--pypi", f"{name}=={fork['version']}", *options)
    if "error" in added:
        return {"failed_in": "add", "error": added["error"]}
    if globs := fork.get("leave_out"):
        leave_out(workspace / "kernels" / name / "kernel.toml", globs)
    built = tool(
        workspace, "build", name, "--arch", fork.get("arch", given.arch), "--out", str(out)
    )
    if "error" in built:
        return {"failed_in": "build", "error": built["error"]}
    shutil.copy(cache_root() / "downloads" / added["source"]["sha256"], out / "sdist.tar.gz")
    audit = built["wheels"][0]["audit"]
    return {"abi": added["abi"], "verdict": added["verdict"], "audited": audit["ok"]}


if __name__ == "__main__":
    forks = json.loads((HERE / "forks.json").read_text())
    parser = argparse.ArgumentParser()
    parser.add_argument("out", type=lambda text: Path(text).resolve())
    parser.add_argument("names", nargs="*")
    parser.add_argument("--arch", default="sm_90")
    parser.add_argument("--backend", default="cuda")
    parser.add_argument("--torch", default="2.11")
    parser.add_argument("--no-check", action="store_true", help="take the ABI from forks.json")
    arguments = parser.parse_intermixed_args()
    for chosen in arguments.names or forks:
        print(json.dumps({chosen: build(chosen, forks[chosen], arguments)}), flush=True)
