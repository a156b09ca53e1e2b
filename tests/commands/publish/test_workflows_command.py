"""`workflows` writes them into a user's repository. actionlint judges the result."""

import pytest
import yaml

from helpers import REPOSITORY
from helpers.git import Repository
from helpers.programs import conda_program
from helpers.wheels import output_of
from helpers.workspace import Workspace, run_cli

TOOL = "kernel-wheels @ git+https://example.org/kernel-wheels@v1#egg: 'x'"


@pytest.fixture
def project(tmp_path):
    repository = Repository(tmp_path / "engine")
    repository.git("switch", "--quiet", "-c", "trunk")
    return repository.path, Workspace(repository.path / "sub folder")


def test_they_pass_actionlint_and_fit_the_repository(project):
    top, workspace = project
    run = run_cli("-C", workspace.root, "workflows", "--tool", TOOL)
    assert "build demo once first" in run.err
    shellcheck = f"-shellcheck={conda_program('shellcheck', 'shellcheck')}"
    output_of(conda_program("actionlint", "actionlint"), shellcheck, cwd=top)
    wheels, bump = (
        yaml.safe_load((top / f".github/workflows/{n}.yml").read_text()) for n in ("wheels", "bump")
    )
    for workflow in (wheels, bump):
        assert workflow["env"]["KERNEL_WHEELS"] == TOOL
        assert workflow["defaults"]["run"]["working-directory"] == "sub folder"
    assert wheels[True]["push"]["branches"] == ["trunk"]  # YAML 1.1 reads `on` as true


def test_an_edited_workflow_is_kept_unless_forced(project):
    top, workspace = project
    write = ("-C", workspace.root, "workflows", "--tool", TOOL)
    assert [run_cli(*write).code for _ in range(2)] == [0, 0]
    (top / ".github/workflows/wheels.yml").write_text("name: Mine\n")
    assert run_cli(*write).refused(2, "wheels.yml has other content")
    assert (top / ".github/workflows/wheels.yml").read_text() == "name: Mine\n"
    assert run_cli(*write, "--force").code == 0


@pytest.mark.parametrize("tool", ["${{ github.token }}", "git+https://me:secret@example.org/x"])
def test_an_expression_or_a_secret_is_refused(project, tool):
    run = run_cli("-C", project[1].root, "workflows", "--tool", tool)
    assert run.refused(2, "cannot stand in a workflow")
    assert ("me:secret" in run.err, (project[0] / ".github").exists()) == (False, False)


def test_a_workspace_outside_git_is_refused(workspace):
    assert run_cli("-C", workspace.root, "workflows").refused(2, "not in a git repository")


def test_this_project_s_own_workflows_are_the_written_ones(tmp_path):
    workspace = Workspace(Repository(tmp_path).path)
    for path in run_cli("-C", workspace.root, "workflows", "--tool", ".").out.splitlines():
        own = REPOSITORY / ".github/workflows" / path.rpartition("/")[2]
        assert own.read_text() == (tmp_path / path).read_text()
