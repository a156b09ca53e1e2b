"""The scheduled workflow's own scripts, against a local origin.

`gh` is a stand-in, so this tests only our side of GitHub.
"""

import os
import subprocess
import sys
from pathlib import Path

import yaml

from helpers import REPOSITORY, write_files
from helpers.git import Repository

WORKFLOW = yaml.safe_load((REPOSITORY / ".github/workflows/bump.yml").read_text())
STEPS = {s["id"]: s["run"] for job in WORKFLOW["jobs"].values() for s in job["steps"] if "id" in s}
GH = """#!/bin/sh
if [ "$2" = list ]; then grep -c create "$RUNNER_TEMP/gh"; else echo "$@" >> "$RUNNER_TEMP/gh"; fi
"""


def test_no_script_interpolates_a_github_expression():
    assert [script for script in STEPS.values() if "${{" in script] == []


def test_a_pin_that_is_behind_gets_one_pull_request(pinned, tmp_path):
    repository, origin = pinned.as_repository(), Repository(tmp_path / "origin")
    repository.git("remote", "add", "origin", origin.path)
    start, new = repository.head, pinned.remote.commit({"csrc/new.cpp": ""})
    write_files(tmp_path, {"bin/gh": GH, "gh": ""})
    (tmp_path / "bin/gh").chmod(0o755)
    variables = {
        "PATH": os.pathsep.join(
            [f"{tmp_path}/bin", str(Path(sys.executable).parent), os.environ["PATH"]]
        ),
        "RUNNER_TEMP": str(tmp_path),
        "GITHUB_STEP_SUMMARY": str(tmp_path / "summary"),
        "RECIPE": "demo",
    }
    for _week in range(2):
        repository.git("reset", "--quiet", "--hard", start)
        for step in ("bump", "open"):
            command = ["bash", "-eo", "pipefail", "-c", STEPS[step]]
            subprocess.run(command, cwd=repository.path, env=os.environ | variables, check=True)
    branch = f"bump/demo-{new[:12]}"
    [request] = (tmp_path / "gh").read_text().splitlines()
    assert request.startswith(f"pr create --head {branch} --title Bump demo from")
    assert new in origin.git("show", f"{branch}:kernels/demo/kernel.toml")
    assert "- added `csrc/new.cpp`" in (tmp_path / "report.md").read_text()
