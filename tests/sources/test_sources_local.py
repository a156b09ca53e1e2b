from helpers.git import Repository
from helpers.workspace import FORK


def test_hash_follows_content_but_ignores_temporary_files(workspace):
    before = workspace.fetch().pin
    litter = ["demo/__pycache__/x.pyc", ".venv/pyvenv.cfg", "wheels/a.whl", "k/kernel.lock"]
    workspace.write_fork(dict.fromkeys(litter, ""))
    Repository(workspace.fork, {})
    assert workspace.fetch().pin == before
    workspace.write_fork({"csrc/answer.cpp": "changed"})
    assert workspace.fetch().pin != before


def test_files_that_git_ignores_are_taken(workspace):
    Repository(workspace.fork, {".gitignore": "*.co\n", "demo/kernel.co": "code"})
    assert "demo/kernel.co" in workspace.fetch().files


def test_only_and_exclude(workspace):
    workspace.recipe(source={"path": "../../fork", "only": ["csrc", "L*"], "exclude": ["**/api.*"]})
    assert workspace.fetch().files == ("LICENSE", "csrc/answer.cpp")
    workspace.recipe(source={"path": "../../fork", "only": ["csrcs"]})
    assert workspace.run("plan").refused(2, "source.only: 'csrcs' matches nothing")


def test_missing_folder(workspace):
    workspace.recipe(source={"path": "fork"})
    assert workspace.run("plan").refused(2, "source.path", "relative to the recipe")


def test_link_out_of_the_folder_must_be_excluded(workspace, tmp_path):
    (workspace.fork / "demo/secrets").symlink_to(tmp_path)
    assert workspace.run("plan").refused(2, "demo/secrets", "source.exclude")
    workspace.recipe(source={"path": "../../fork", "exclude": ["demo/secrets"]})
    assert set(workspace.fetch().files) == set(FORK)


def test_empty_submodule_stops_with_the_command(workspace, tmp_path):
    fork = Repository(workspace.fork, {})
    fork.add_submodule(Repository(tmp_path / "cutlass", {"a.h": ""}), "third/cutlass")
    assert "third/cutlass/a.h" in workspace.fetch().files
    fork.git("submodule", "deinit", "--force", "--all")
    assert workspace.run("plan").refused(2, "third/cutlass", "submodule update --init --recursive")
