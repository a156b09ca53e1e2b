"""Each kind of source that `add` pins."""

import os

import pytest

import build_tools
from build_tools._commands.add import add

from helpers import snapshot
from helpers.adding import SIMPLE
from helpers.git import Repository
from helpers.server import make_sdist
from helpers.workspace import run_cli


def plans_as_locked(recipe):
    plan, lock = build_tools.plan(recipe), build_tools.load_lock(recipe)
    return (lock.source, lock.units) == (plan.sources.fork.pin, ("csrc/answer.cpp", "csrc/api.cpp"))


def test_git_tag(adding):
    remote = Repository(adding.fork, SIMPLE)
    remote.git("tag", "v1")
    tagged = remote.head
    remote.commit({"setup.py": None})
    assert adding.run(source=("--git", remote.path)).refused(2, "--git needs --pin")
    assert adding.run("--pin", "v2", source=("--git", remote.path)).refused(2, "main, v1")
    assert adding.run("--pin", "v1", source=("--git", remote.path)).code == 0
    assert (adding.recipe.source.git, adding.recipe.source.commit) == ("../../../a fork", tagged)
    assert plans_as_locked(adding.recipe)


def test_submodule(adding, monkeypatch):
    remote = Repository(adding.fork, SIMPLE)
    pinned = remote.head
    remote.commit({"later": ""})
    source = ("--git", remote.path, "--pin", pinned[:9], "--submodule")
    assert adding.run(source=source).refused(2, "needs a git repository")
    workspace = Repository(adding.root, {"README": ""})

    def fail(path, content):
        raise OSError("no room")

    with monkeypatch.context() as patch:
        patch.setattr(add, "write_whole", fail)
        assert adding.run(source=source).refused(1, "no room")
    assert workspace.git("status", "--porcelain", "--ignored") == ""
    assert sorted(os.listdir(adding.root)) == [".git", "README"]  # noqa: PTH208

    assert adding.run(source=source).code == 0
    assert pinned in workspace.git("ls-files", "--stage", "kernels/demo/upstream")
    assert adding.recipe.source.submodule
    assert plans_as_locked(adding.recipe)


@pytest.fixture
def index(server, empty_cache, monkeypatch):
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_INDEX_URL", f"http://{server.address}/simple/")
    monkeypatch.setenv("KERNEL_WHEELS_CONDA_CHANNEL", f"http://{server.address}/conda")
    return server


def test_index(adding, index):
    digest = index.publish(make_sdist(SIMPLE))
    index.publish(b"", "demo-2.0-py3-none-any.whl")
    for requirement, phrase in (("demo", "no sdist"), ("demo==3", "no release"), ("demo>=1", "==")):
        assert run_cli("-C", adding.root, "add", "demo", "--pypi", requirement).refused(2, phrase)
    result = run_cli("-C", adding.root, "add", "demo", "--pypi", "demo==1.0", "--no-check")
    assert "the lock has no toolchain until the first build" in result.out
    assert adding.recipe.source.sha256 == digest
    assert plans_as_locked(adding.recipe)
    assert not any(index.address.encode() in text for text in snapshot(adding.root).values())


def test_a_fork_that_is_its_own_workspace(adding):
    adding.write(SIMPLE | {"build/lib.linux/old.cpp": "", "demo.egg-info/PKG-INFO": ""})
    adding.root = adding.fork
    assert adding.add({})["unused"] == []
    adding.write({"wheels/index.html": "", "build/lib.linux/new.cpp": ""})
    assert plans_as_locked(adding.recipe)
