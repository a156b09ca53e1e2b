"""The tool, installed away from this checkout, builds a wheel in another workspace."""

import os
import shutil
import subprocess
import sys

import pytest

from helpers import REPOSITORY
from helpers.git import Repository
from helpers.wheels import Wheel, output_of

SHIPPED = ("pyproject.toml", "README.md", "LICENSE", "build_tools", "docs", ".gitignore")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A copy, so that edits not yet committed are tested too."""
    folder = tmp_path_factory.mktemp("project")
    for name in SHIPPED:
        (shutil.copytree if (REPOSITORY / name).is_dir() else shutil.copy)(
            REPOSITORY / name, folder / name
        )
    return Repository(folder, {}).path


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    output_of(sys.executable, "-m", "venv", "--without-pip", folder)
    return folder / "bin"


@pytest.mark.parametrize("origin", ["package", pytest.param("git", marks=pytest.mark.full)])
def test_installed_tool_needs_no_torch_and_no_compiler(
    project, environment, workspace, origin, tmp_path
):
    if origin == "package":
        options = ["--installer", "uv", "--outdir", tmp_path]
        output_of(sys.executable, "-m", "build", *options, project)  # through an sdist
        [requirement] = tmp_path.glob("*.whl")
    else:
        requirement = f"git+{project.as_uri()}"
    options = ["--python", environment / "python", "--reinstall-package", "kernel-wheels"]
    output_of(sys.executable, "-m", "uv", "pip", "install", *options, requirement)
    assert subprocess.run(
        [environment / "python", "-c", "import torch"], capture_output=True
    ).returncode

    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/uname").symlink_to(shutil.which("uname"))  # CMake runs it
    variables = {**os.environ, "PATH": str(tmp_path / "bin"), "PYTHONPATH": ""}
    build = [environment / "kernel-wheels", "build", "demo", "--reuse", "objects"]
    output_of(*build, cwd=workspace.root, env=variables)
    [wheel] = workspace.root.glob("wheels/*.whl")
    assert Wheel(wheel).python("import demo; print(demo.answer())", forked=False) == "42"
