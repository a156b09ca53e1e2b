"""All or nothing: the recipe, the lock, the patches and the gitlink."""

import itertools
import os
import shutil

import pytest

from helpers import REPOSITORY, snapshot
from helpers.bump import LINES
from helpers.git import Repository
from helpers.workspace import ANSWER


@pytest.fixture
def scene(pinned):
    """A bump that rewrites one patch, retires another and moves the gitlink."""
    pinned.pin({"csrc/lines.h": LINES, "csrc/gone.h": "int gone;\n"})
    pinned.patch({"csrc/lines.h": LINES + "int ours;\n"})
    pinned.patch({"csrc/gone.h": "long gone;\n"}, "0002-gone.patch")
    pinned.as_submodule()
    pinned.new = pinned.move("csrc", "src", files={"src/gone.h": None})
    return pinned


def whole_state(scene):
    return scene.state(), scene.gitlink


@pytest.mark.parametrize(
    "victims", [pytest.param("the command", marks=pytest.mark.full), "its helper too"]
)
def test_a_kill_at_any_step_leaves_the_old_state_or_the_new(scene, tmp_path, victims):
    root, pristine = scene.workspace.root, tmp_path / "pristine"
    shutil.copytree(root, pristine)
    old = whole_state(scene)
    scene.bump()
    new, seen = whole_state(scene), set()
    for step in itertools.count(1):
        shutil.rmtree(root)
        shutil.copytree(pristine, root)
        (tmp_path / "steps").write_text("")
        variables = {
            "PYTHONPATH": str(REPOSITORY / "tests/helpers/killer"),
            "KILL_AT": f"{step}:{tmp_path / 'steps'}:{root}:{victims}",
        }
        process = scene.workspace.spawn("bump", "--pin", "main", env=os.environ | variables)
        process.communicate()
        scene.workspace.load()
        state = whole_state(scene)
        assert state in (old, new), step
        if process.returncode == 0:
            break
        assert process.returncode == -9
        seen.add(state == new)
    assert (state, seen) == (new, {False, True})


def test_an_edit_after_a_kill_is_not_overwritten(scene, monkeypatch):
    from build_tools._recipe import journal

    def die_once_begun(*_, **__):
        pending = scene.workspace.folder / ".pending"
        (pending / "staged.json").rename(pending / "journal.json")
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(journal, "start", die_once_begun)
        assert scene.run("--pin", "main").code == 130
    path = scene.workspace.recipe_path
    path.write_text(mine := path.read_text() + "# mine\n")
    assert scene.workspace.run("plan").refused(2, "was edited", "Move it aside")
    assert path.read_text() == mine


def test_a_locked_git_index_stops_the_bump_with_nothing_written(scene):
    (scene.workspace.root / ".git/index.lock").touch()
    assert scene.refuses(["--pin", "main"], 1, "index.lock", "Nothing was written")
    assert scene.gitlink == scene.old


def test_the_checkout_follows_its_gitlink(scene):
    scene.bump()
    assert Repository(scene.workspace.folder / "upstream").head == scene.gitlink == scene.new
    assert "warning" not in scene.workspace.run("plan").err


def test_local_changes_in_the_checkout_stop_the_bump(scene):
    scene.workspace.write({"kernels/demo/upstream/csrc/answer.cpp": "// mine\n"})
    assert scene.refuses(["--pin", "main"], 2, "local changes or commits")


def test_commit_takes_only_the_bump_even_with_no_checkout(scene, tmp_path):
    repository = scene.repository
    repository.git("submodule", "deinit", "--quiet", "--all")
    scene.workspace.write({"notes.txt": "mine"})
    repository.git("add", "notes.txt")
    scene.remote.git("clone", "--quiet", ".", tmp_path / "fork")
    scene.bump("--commit", "--git", str(tmp_path / "fork"))
    assert repository.git("status", "--porcelain") == "A  notes.txt\n"
    assert scene.new in repository.git("ls-tree", "HEAD", "kernels/demo/upstream")
    assert f"url = {tmp_path / 'fork'}" in repository.git("show", "HEAD:.gitmodules")
    message = repository.git("log", "-1", "--format=%B")
    assert message.startswith(f"Bump demo from {scene.old[:12]} to {scene.new[:12]}\n")
    assert "0002-gone.patch: target-gone" in message


def test_commit_refuses_to_include_other_edits(scene):
    scene.workspace.recipe_path.write_text(scene.workspace.recipe_path.read_text() + "# mine\n")
    assert scene.refuses(["--pin", "main", "--commit"], 2, "kernels/demo/kernel.toml")


def test_a_hook_that_refuses_leaves_the_bump_written(scene):
    scene.workspace.write({".git/hooks/pre-commit": "#!/bin/sh\necho not today >&2\nexit 1\n"})
    (scene.workspace.root / ".git/hooks/pre-commit").chmod(0o755)
    report = scene.bump("--commit", code=1)
    assert "not today" in report["problems"][0]
    assert (report["commit"], scene.gitlink) == (None, scene.new)


def test_verify_writes_nothing_if_the_build_fails(warm, tmp_path):
    from helpers.bump import Pinned

    pinned = Pinned(warm, tmp_path / "remote")
    pinned.move(
        "csrc/answer.cpp", "csrc/answer.txt", files={"lib/answer.cpp": ANSWER + "// new\n" * 20}
    )
    before = snapshot(warm.root)
    report = pinned.bump("--verify", code=1)
    assert "lib/answer.cpp" in report["problems"][0]
    assert report["untaken"][0]["source"] == "lib/answer.cpp"
    assert snapshot(warm.root) == before
