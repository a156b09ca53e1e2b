"""The `pyproject.toml` that `add` writes for pip. The tutorial's test also builds through it."""

import shutil

import pytest
import tomlkit
from packaging.requirements import Requirement

import build_tools
from build_tools._commands.add.pyproject import requirement

from helpers import REPOSITORY, write_files
from helpers.adding import SIMPLE
from helpers.git import Repository
from helpers.installers import Environment


def test_it_names_this_checkout_and_says_so(adding):
    report = adding.add(SIMPLE)
    path = adding.folder / "pyproject.toml"
    [required] = tomlkit.parse(path.read_text())["build-system"]["requires"]
    assert (Requirement(required).url, str(path) in report["written"]) == (
        REPOSITORY.as_uri(),
        True,
    )
    assert "from a path on this machine" in "".join(report["notes"])


def test_one_that_exists_is_left_as_it_is(adding):
    write_files(adding.folder, {"pyproject.toml": "not even TOML"})
    report = adding.add(SIMPLE)
    assert (adding.folder / "pyproject.toml").read_text() == "not even TOML"
    assert "pyproject.toml exists" in "".join(report["notes"])


def test_a_link_to_nothing_is_left_as_it_is(adding, tmp_path):
    adding.folder.mkdir(parents=True)
    (adding.folder / "pyproject.toml").symlink_to(tmp_path / "later.toml")
    adding.add(SIMPLE)
    assert (adding.folder / "pyproject.toml").is_symlink()
    assert not (tmp_path / "later.toml").exists()


URL = "https://example.org/tool"


@pytest.mark.parametrize(
    ("origin", "ending"),
    [
        ({}, f"=={build_tools.__version__}"),
        ({"url": URL, "vcs_info": {"vcs": "git", "commit_id": "ab"}}, f" @ git+{URL}@ab"),
        (
            {"url": URL, "archive_info": {"hashes": {"sha256": "cd"}}, "subdirectory": "a b"},
            f" @ {URL}#sha256=cd&subdirectory=a%20b",
        ),
    ],
)
def test_the_requirement_follows_the_installers_record(origin, ending):
    assert requirement(origin) == f"kernel-wheels{ending}"
    assert Requirement(requirement(origin)).name == "kernel-wheels"


@pytest.mark.full
def test_pip_builds_in_isolation_with_the_tool_from_its_commit(adding, tmp_path):
    remote = Repository(tmp_path / "tool", {})
    shutil.copytree(REPOSITORY / "build_tools", remote.path / "build_tools")
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(REPOSITORY / name, remote.path)
    pinned = f"git+file://localhost{remote.path}@{remote.commit({})}"
    environment = Environment(tmp_path / "environment")
    environment.install("pip", f"git+{remote.path.as_uri()}")
    adding.write(SIMPLE)
    add = ("-C", adding.root, "add", "demo", "--path", adding.fork, "--no-check")
    environment.run("-m", "build_tools", *add)
    assert f'"kernel-wheels @ {pinned}"' in (adding.folder / "pyproject.toml").read_text()
    environment.install("pip", adding.folder)
    assert environment.run("-c", "import demo; print(demo.answer())") == "42\n"
