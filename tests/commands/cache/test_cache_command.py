import os
import subprocess
import sys
import time

import pytest

from build_tools import InputError, Options, Reporter
from build_tools._commands.cache.cache import parse_size

from helpers import snapshot, write_files
from helpers.workspace import run_cli

DAYS = {"sources/old": 40, "builds/middle": 20, "mending/mine": 90, "wheels/new": 1}


@pytest.fixture
def filled(empty_cache):
    cache = Options().open_cache(Reporter())
    for entry, days in DAYS.items():
        folder = cache.folder(*entry.split("/"), lambda f: write_files(f, {"a": os.urandom(10**5)}))
        for path in (*folder.iterdir(), folder):
            os.utime(path, (time.time() - days * 86_400,) * 2)
    return cache


def pruned(*options):
    return [
        entry["name"] for entry in run_cli("cache", "prune", "--json", *options).json["removed"]
    ]


def test_sizes(filled):
    os.link(filled.root / "wheels/new/a", filled.root / "wheels/new/b")
    sizes = run_cli("cache", "--json").json["sizes"]
    assert {kind: round(size / 1e5) for kind, size in sizes.items()} == dict.fromkeys(
        ("builds", "wheels", "sources", "mending"), 1
    )
    assert "0.4 MB" in run_cli("cache").out


def test_prune_by_age_then_by_size_but_never_edits(filled):
    before = snapshot(filled.root)
    assert pruned("--older-than", "30", "--dry-run") == ["old"]
    assert snapshot(filled.root) == before
    assert filled.has("sources", "old")  # a use
    assert pruned("--older-than", "30") == []
    assert pruned("--max-size", "250kB") == ["middle", "new"]
    assert pruned("--max-size", "0") == ["old"]
    assert filled.has("mending", "mine")


def test_a_running_build_loses_nothing(filled):
    with filled.locked("builds", "middle"):
        assert pruned("--max-size", "0") == []
        assert "kept for a running build" in run_cli("cache", "prune", "--max-size", "0").out


def test_refusals(filled, tmp_path):
    assert run_cli("cache", "prune").refused(2, "--older-than")
    assert run_cli("cache", "--max-size", "1GB").refused(2, "cache prune")
    assert run_cli("cache", "prune", "--older-than", "nan").refused(2, "days")
    project = write_files(tmp_path / "project", {"sources/main.c": ""})
    assert run_cli("cache", "prune", "--max-size", "0", "--cache", project).refused(2, "not a")
    assert (project / "sources/main.c").exists()


def test_sizes_as_people_type_them():
    assert list(map(parse_size, ["20GB", " 1.5 g", "2MiB", "7"])) == [20e9, 1.5e9, 2 << 20, 7]
    with pytest.raises(InputError, match="20GB"):
        parse_size("-1")


USERS_FILES = {
    "builds/app/main.o": "",
    "builds/uv.lock": "version = 1",
    "downloads/thesis.pdf": "precious",
    f"downloads/{'a' * 64}": "named by the hash of its URL",
    f"downloads/{'a' * 64}.lock": "",
    "git/project/main.c": "",
    "git/project.lock": "",
    f"history/{'b' * 20}/notes": "",
    "releases/v1.json": '[{"version": "1"}]',
    "sccache/a/notes.txt": "",
    "timings/run.json": "{}",
    "toolchains/packages/.cache.lock": "",
    "toolchains/packages/gcc.tar": "",
    "wheels/own.whl": "",
}


@pytest.mark.parametrize("was_a_cache_first", [True, False])
def test_prune_removes_what_the_tool_made_and_nothing_else(pinned, empty_cache, was_a_cache_first):
    if was_a_cache_first:
        pinned.workspace.plan()
    before = snapshot(write_files(empty_cache, USERS_FILES))
    pinned.workspace.plan()
    assert (empty_cache / "CACHEDIR.TAG").exists() == was_a_cache_first  # backups skip it all
    assert pruned("--max-size", "0")
    left = snapshot(empty_cache)
    assert {name: left.get(name) for name in USERS_FILES} == {n: before[n] for n in USERS_FILES}
    ours = set(left) - set(USERS_FILES) - {"CACHEDIR.TAG"}
    assert [name for name in ours if not name.endswith(".lock")] == []


def test_a_cache_without_the_lock_file_of_this_release_is_used_and_pruned(filled):
    (filled.root / "kernel-wheels.lock").unlink()
    assert sorted(pruned("--max-size", "0")) == ["middle", "new", "old"]


INSTALLER = """
import build_tools
cache = build_tools.Options().open_cache(build_tools.Reporter())
def fill(folder):
    (folder / "compiler").touch()
    input("installing\\n")
folder = cache.folder("toolchains", "compilers", fill)
input("installed\\n")
assert (folder / "compiler").exists()
"""


def test_another_run_loses_nothing_during_an_install_or_after_it(filled):
    """The installer is a fake that pauses, with and without its entry's lock."""
    write_files(
        filled.root, {"toolchains/packages/gcc-1-0.lock": "", "toolchains/packages/gcc-1-0/a": "a"}
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", INSTALLER], **pipes) as run:
        for stage, gone in (("installing\n", ["middle"]), ("installed\n", [])):
            assert run.stdout.readline() == stage
            assert pruned("--max-size", "0") == gone
            print(file=run.stdin, flush=True)
    assert run.returncode == 0
    assert sorted(pruned("--max-size", "0")) == ["compilers", "new", "old", "packages"]
