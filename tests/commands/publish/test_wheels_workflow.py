"""The wheel workflow's own scripts, in order, against a local origin. GitHub is not involved."""

import json
import os
import shutil
import sys
from pathlib import Path

import yaml

from helpers import REPOSITORY
from helpers.git import Repository
from helpers.wheels import output_of

WORKFLOW = yaml.safe_load((REPOSITORY / ".github/workflows/wheels.yml").read_text())
STEPS = [step for job in WORKFLOW["jobs"].values() for step in job["steps"] if "run" in step]
SCRIPTS = {step.get("id"): step["run"] for step in STEPS}


def test_no_script_interpolates_a_github_expression():
    assert [step for step in STEPS if "${{" in step["run"]] == []


def test_from_matrix_to_a_published_index(tmp_path):
    workspace, temp = tmp_path / "workspace", tmp_path / "temp"
    for folder in ("kernels/example", "examples"):
        shutil.copytree(REPOSITORY / folder, workspace / folder)
    repository, origin = Repository(workspace), Repository(tmp_path / "origin")
    repository.commit({})
    repository.git("remote", "add", "origin", origin.path)
    shared = {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "RUNNER_TEMP": str(temp),
        "GITHUB_OUTPUT": str(tmp_path / "output"),
        "GITHUB_REF_NAME": "v1",
    }

    def step(name, **variables):
        script = SCRIPTS[name].replace("--junit", "--compile-backend=aot_eager --junit")
        output_of(
            "bash",
            "-eo",
            "pipefail",
            "-c",
            script,
            cwd=workspace,
            env=os.environ | shared | variables,
        )

    step("matrix", RUNNERS="", BASE="")
    lines = (tmp_path / "output").read_text().splitlines()
    [build], [smoke] = (json.loads(line.partition("=")[2]) for line in lines)
    step("build", RECIPE=build["recipe"], ARGUMENTS=" ".join(build["arguments"]))
    step("audit")
    step("smoke", ARCH=smoke["arch"])
    for artifact in ("wheel", "report"):
        shutil.copytree(temp / artifact, temp / "artifacts" / artifact)
    for _release in range(2):
        step("publish")
        repository.git("worktree", "remove", "--force", temp / "site")
    assert len(origin.git("log", "--oneline", "gh-pages").splitlines()) == 2
    assert 'class="passed"' in origin.git("show", "gh-pages:wheels/index.html")
    assert len(json.loads(origin.git("show", "gh-pages:wheels/catalog.json"))["built"]) == 1
