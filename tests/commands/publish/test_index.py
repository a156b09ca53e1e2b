"""The static index, with real installers."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest

from helpers import snapshot
from helpers.foreign import importer, make_wheel
from helpers.installers import Environment, serving
from helpers.workspace import run_cli

QUICK = ("--compile-backend", "aot_eager")


@pytest.fixture
def wheel(wheel_of, tmp_path):
    (tmp_path / "wheels").mkdir()
    return shutil.copy(wheel_of("example", "demo_kernels").path, tmp_path / "wheels")


@pytest.fixture
def index(tmp_path):
    return lambda: run_cli("index", tmp_path / "wheels", "--out", tmp_path / "site", "--json")


@pytest.mark.parametrize("installer", ["pip", pytest.param("uv", marks=pytest.mark.full)])
def test_an_installer_takes_the_wheel_and_its_self_test_passes(wheel, index, tmp_path, installer):
    assert index().code == 0
    environment = Environment(tmp_path / "environment")
    with serving(tmp_path / "site") as (address, requests):
        environment.install(installer, "--index-url", f"{address}/cpu/", "demo-kernels")
    assert f"/files/{Path(wheel).name}" in requests
    report = json.loads(environment.run("-m", "demo_kernels.selftest", "--json", *QUICK))
    assert report["status"] == "passed"


def test_the_json_page_has_true_hashes(wheel, index, tmp_path):
    index()
    folder = tmp_path / "site/cpu/demo-kernels"
    [file] = json.loads((folder / "index.json").read_text())["files"]
    for ending, stated in (("", file["hashes"]), (".metadata", file["core-metadata"])):
        content = (folder / (file["url"] + ending)).read_bytes()
        assert stated == {"sha256": hashlib.sha256(content).hexdigest()}


@pytest.mark.usefixtures("forked_smoke_workers")
def test_only_a_smoke_report_of_this_exact_wheel_counts(wheel, index, tmp_path):
    def page_with(report):
        (tmp_path / "wheels/smoke.json").write_bytes(json.dumps(report).encode("utf-16"))
        assert index().code == 0
        return (tmp_path / "site/index.html").read_text()

    report = run_cli("smoke", wheel, "--json", *QUICK).json
    assert 'class="passed"' not in page_with(report | {"sha256": "0" * 64})
    for case in report["runs"][0]["cases"]:
        case["device"] = "<blink>"
    page = page_with(report)
    assert 'class="passed"' in page
    assert ("&lt;blink&gt;" in page, "<blink>" in page) == (True, False)


def test_the_page_names_products_and_the_oldest_driver(wheel_of, index, tmp_path):
    (tmp_path / "wheels").mkdir()
    shutil.copy(wheel_of("linked", "linked").path, tmp_path / "wheels")
    assert index().code == 0
    page = (tmp_path / "site/index.html").read_text()
    assert "H100, H200, GH200 <small>(9.0)" in page
    assert "NVIDIA driver 580 or newer" in page


def test_published_files_stay_and_never_change(index, tmp_path):
    first = make_wheel(tmp_path / "wheels", {"a.py": b"1"})
    assert index().json["added"] == [first.name]
    published = snapshot(tmp_path / "site")
    assert index().json["added"] == []
    make_wheel(tmp_path / "wheels", {"a.py": b"2"})
    second = make_wheel(tmp_path / "wheels", {}, "py3-none-any")
    assert index().refused(1, "other bytes", "Nothing was published")
    assert snapshot(tmp_path / "site") == published
    first.unlink()
    assert index().json["variants"] == {"other": [second.name, first.name]}


def test_a_wheel_that_fails_its_audit_is_not_published(index, tmp_path):
    make_wheel(tmp_path / "wheels", {"a.so": importer("PyLong_FromLong")})
    assert index().refused(1, "python-abi")
    assert not (tmp_path / "site/files").exists()


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("peer-2.0-py3-none-any.whl", "METADATA says 1.0"),
        ("peer-1.0+cu13-py3-none-any.whl", "METADATA says 1.0"),
        ("other-1.0-py3-none-any.whl", "METADATA says peer"),
        ("peer-1.0-py3-none-manylinux_2_28_x86_64.whl", "WHEEL says py3-none-any"),
    ],
)
def test_a_renamed_wheel_stops_the_whole_run(index, tmp_path, name, words):
    make_wheel(tmp_path / "wheels", {}, name="fine")
    make_wheel(tmp_path, {}, "py3-none-any").rename(tmp_path / "wheels" / name)
    assert index().refused(1, words, "nothing was published")
    assert not (tmp_path / "site/files").exists()


def test_the_metadata_s_folder_must_agree_too(index, tmp_path):
    metadata = {"peer-1.0.dist-info/METADATA": b"Name: peer\nVersion: 2.0\n"}
    wheel = make_wheel(tmp_path / "wheels", metadata, "py3-none-any")
    wheel.rename(wheel.with_name("peer-2.0-py3-none-any.whl"))
    assert index().refused(1, "its metadata is in peer-1.0.dist-info")
