import os
import time

import pytest

from build_tools import InputError, Options, Reporter
from build_tools._workflows.cache import parse_size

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
