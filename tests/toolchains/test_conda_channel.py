"""rattler against a conda channel on loopback, which holds one small real package."""

import hashlib
import io
import json
import tarfile

import pytest

from build_tools._toolchains import conda
from build_tools._toolchains.model import conda_platform

from helpers import snapshot

FILE = "noarch/tool-1.0-0.tar.bz2"


def publish(server, base):
    about = {"name": "tool", "version": "1.0", "build": "0", "build_number": 0, "subdir": "noarch"}
    paths = {"paths_version": 1, "paths": [{"_path": "bin/tool", "path_type": "hardlink"}]}
    files = {"info/index.json": json.dumps(about), "info/paths.json": json.dumps(paths)}
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:bz2") as archive:
        for name, text in (files | {"bin/tool": "hello"}).items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    record = about | {"depends": [], "sha256": hashlib.sha256(packed.getvalue()).hexdigest()}
    listing = {"packages": {FILE.partition("/")[2]: record}}
    server.pages = {
        f"{base}/{FILE}": packed.getvalue(),
        f"{base}/noarch/repodata.json": json.dumps(listing).encode(),
        f"{base}/{conda_platform()}/repodata.json": b"{}",
    }


def install(folder):
    conda.install(conda.solve(["tool"], None, folder), folder / "prefix", folder)
    assert (folder / "prefix/bin/tool").read_text() == "hello"


@pytest.mark.parametrize(
    ("path", "fault"),
    [("noarch/repodata.json", 503), (FILE, 429), (FILE, "cut")],
)
def test_a_temporary_failure_is_retried(server, tmp_path, monkeypatch, path, fault):
    publish(server, "/mirror")
    server.faults[f"/mirror/{path}"] = [fault]
    monkeypatch.setenv("KERNEL_WHEELS_CONDA_CHANNEL", f"http://{server.address}/mirror")
    install(tmp_path)
    assert server.faults[f"/mirror/{path}"] == []


def test_credentials_are_sent_and_not_stored(server, tmp_path, monkeypatch):
    publish(server, "/t/s3cret-token/mirror")
    server.password = "s3cret p@ss"
    url = f"http://user:{server.password}@{server.address}/t/s3cret-token/mirror"
    monkeypatch.setenv("KERNEL_WHEELS_CONDA_CHANNEL", url)
    server.faults[f"/t/s3cret-token/mirror/{FILE}"] = ["cut"]  # so that both clients send them
    install(tmp_path)
    assert [name for name, data in snapshot(tmp_path).items() if b"s3cret" in data] == []
