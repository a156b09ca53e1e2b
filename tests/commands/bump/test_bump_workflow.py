"""The scheduled workflow's own scripts, against a local origin.

`gh` is a stand-in, so this tests only our side of GitHub.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from helpers import REPOSITORY, write_files
from helpers.adding import setup_py
from helpers.git import Repository

WORKFLOW = yaml.safe_load((REPOSITORY / ".github/workflows/bump.yml").read_text())
STEPS = {s["id"]: s["run"] for job in WORKFLOW["jobs"].values() for s in job["steps"] if "id" in s}
GH = """#!/bin/sh
if [ "$2" = list ]; then grep -c create "$RUNNER_TEMP/gh"; else echo "$@" >> "$RUNNER_TEMP/gh"; fi
"""


def test_no_script_interpolates_a_github_expression():
    assert [script for script in STEPS.values() if "${{" in script] == []


def test_the_job_that_runs_the_fork_s_script_cannot_write():
    job = WORKFLOW["jobs"]["bump"]
    assert job.get("permissions", WORKFLOW["permissions"]) == {"contents": "read"}
    assert job["steps"][0]["with"] == {"persist-credentials": False}


@pytest.fixture
def runner(pinned, tmp_path):
    """Runs one step in a fresh checkout."""
    pinned.pin({"setup.py": setup_py()})
    repository, pinned.origin = pinned.as_repository(), Repository(tmp_path / "origin")
    repository.git("remote", "add", "origin", pinned.origin.path)
    write_files(tmp_path, {"bin/gh": GH, "gh": ""})
    (tmp_path / "bin/gh").chmod(0o755)
    folders = [f"{tmp_path}/bin", str(Path(sys.executable).parent), os.environ["PATH"]]
    variables = WORKFLOW["env"] | {
        "PATH": os.pathsep.join(folders),
        "RUNNER_TEMP": str(tmp_path),
        "GITHUB_STEP_SUMMARY": str(tmp_path / "summary"),
        "RECIPE": "demo",
    }

    def run(step, start=repository.head):
        repository.git("reset", "--quiet", "--hard", start)
        command = ["bash", "-eo", "pipefail", "-c", STEPS[step]]
        return subprocess.run(command, cwd=repository.path, env=os.environ | variables).returncode

    return run


def test_a_pin_that_is_behind_gets_one_pull_request(pinned, runner, tmp_path):
    script = setup_py().replace('.cpp"]', '.cpp", "new.cpp"]')
    new = pinned.remote.commit({"new.cpp": "", "setup.py": script})
    assert [runner(step) for step in ("bump", "open", "open")] == [0, 0, 0]
    branch = f"bump/demo-{new[:12]}"
    [request] = (tmp_path / "gh").read_text().splitlines()
    assert request.startswith(f"pr create --head {branch} --title Bump demo from")
    recipe = pinned.origin.git("show", f"{branch}:kernels/demo/kernel.toml")
    assert (new in recipe, '"new.cpp"' in recipe) == (True, True)
    assert "- added `new.cpp`" in (tmp_path / "bump/report.md").read_text()


def test_a_bump_that_stops_or_changes_other_files_gets_none(pinned, runner, tmp_path):
    pinned.remote.commit({"csrc/api.cpp": None})
    assert (runner("bump"), runner("open")) == (1, 0)
    assert "Not safe to merge" in (tmp_path / "summary").read_text()
    pinned.repository.commit({"README.md": "changed"})
    pinned.repository.git("bundle", "create", tmp_path / "bump/commit.bundle", "HEAD~..HEAD")
    assert runner("open") == 1
    assert (tmp_path / "gh").read_text() == pinned.origin.git("branch") == ""
