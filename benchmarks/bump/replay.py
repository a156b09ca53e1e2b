"""Replays real releases through `bump`, with and without --read-build, and judges each result.

The references are a fresh `add` at the new release, and the compilers' front ends.
"""

import argparse
import itertools
import json
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit
from front_end import first_error

import build_tools
from build_tools._sources.releases import Releases

HERE = Path(__file__).parent
NAME = "fork"


def start(workspace: Path, package: str, version: str, settings: Mapping[str, Any]) -> Path:
    """A workspace at that release: from `add`, or from a recipe for a fork that `add` refuses."""
    if "recipe" not in settings:
        choices = build_tools.AddOptions(
            pypi=f"{package}=={version}", no_check=True, **settings.get("add", {})
        )
        build_tools.add(NAME, choices, workspace=workspace)
        return workspace
    path = shutil.copytree(HERE / settings["recipe"], workspace / "kernels" / NAME) / "kernel.toml"
    releases = Releases(package, build_tools.Options().open_cache(build_tools.Reporter()))
    recipe: Any = tomlkit.parse(path.read_text())
    recipe["source"].update(version=version, sha256=releases.choose(version, None).sha256)
    path.write_text(tomlkit.dumps(recipe))
    return workspace


def plan_of(workspace: Path) -> build_tools.Plan:
    return build_tools.plan(build_tools.load_recipe(NAME, workspace))


def settings_of(plan: build_tools.Plan) -> object:
    units = {(u.module, u.source): (u.flags, u.header_defines, u.include) for u in plan.units}
    return units, sorted(plan.recipe.library.libraries), sorted(plan.python_files)


def judge(old: Path, version: str, fresh: Path | None, read_build: bool) -> tuple[str, str]:
    """One of `right`, `stops` and `WRONG`, and the details."""
    workspace = shutil.copytree(old, old.with_name(f"read-build-{read_build}"))
    choices = build_tools.BumpOptions(read_build=read_build)
    report = build_tools.bump(build_tools.load_recipe(NAME, workspace), version, choices)
    if not report.ok:
        return "stops", report.problems[0].partition("\n")[0]
    plan = plan_of(workspace)
    if fresh and settings_of(plan) != settings_of(plan_of(fresh)):
        return "WRONG", "it differs from a fresh add"
    if plan.op_package:
        return "not checked", "there is no compiler for it"
    if error := first_error(plan):
        return "WRONG", error
    keys = (re.sub(r"^\w+(\[\d+\])?\.", "", edit.key) for edit in report.recipe_edits)
    return "right", ", ".join(k for k in dict.fromkeys(keys) if k not in ("version", "sha256"))


def main() -> None:
    histories = json.loads((HERE / "releases.json").read_bytes())
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("packages", nargs="*", metavar="PACKAGE", help=", ".join(histories))
    totals = {False: Counter[str](), True: Counter[str]()}
    print("| Package | Step | Without the flag | With `--read-build` |\n|---|---|---|---|")
    for package in parser.parse_args().packages or histories:
        settings = histories[package]
        for old, new in itertools.pairwise(settings["releases"]):
            with tempfile.TemporaryDirectory() as scratch:
                before = start(Path(scratch, "old"), package, old, settings)
                has_add = "recipe" not in settings
                fresh = start(Path(scratch, "new"), package, new, settings) if has_add else None
                results = {flag: judge(before, new, fresh, flag) for flag in totals}
            for flag, (outcome, _) in results.items():
                totals[flag][outcome] += 1
            cells = " | ".join(": ".join(filter(None, result)) for result in results.values())
            print(f"| {package} | {old} to {new} | {cells} |", flush=True)
    print(f"\nWithout the flag: {dict(totals[False])}. With it: {dict(totals[True])}.")
    raise SystemExit(any(counts["WRONG"] for counts in totals.values()))


if __name__ == "__main__":
    main()
