"""A recipe through the PEP 517 backend."""

import os
import shutil
import sys
import tarfile
from pathlib import Path

import pytest

from build_tools import backend

from helpers import REPOSITORY, write_files
from helpers.installers import Environment
from helpers.wheels import output_of
from helpers.workspace import ANSWER


@pytest.mark.full
def test_pip_installs_a_recipe_s_folder(tmp_path):
    environment = Environment(tmp_path / "environment")
    environment.install("pip", "-C", "jobs=2", REPOSITORY / "kernels/example")
    code = "import torch, demo_kernels; print(demo_kernels.rms_norm(torch.ones(2)).round())"
    assert environment.run("-c", code) == "tensor([1., 1.])\n"


def test_an_sdist_builds_the_same_wheel_with_no_git_and_no_remote(pinned, tmp_path):
    write_files(pinned.remote.path, {"demo/run.sh": ""})
    write_files(pinned.workspace.folder, {"python/own.sh": ""})
    for script in (pinned.remote.path / "demo/run.sh", pinned.workspace.folder / "python/own.sh"):
        script.chmod(0o755)
    pinned.pin()
    pinned.patch({"csrc/answer.cpp": ANSWER.replace("42", "43")})
    wheel = pinned.workspace.build()
    archive = Path(pinned.workspace.run("sdist", "--json").json["sdist"])
    first = archive.read_bytes()
    assert (pinned.workspace.run("sdist").code, archive.read_bytes()) == (0, first)
    shutil.rmtree(pinned.remote.path)
    with tarfile.open(archive) as tar:
        executable = {member.name for member in tar if member.mode & 0o100}
        assert executable == {"demo-1.0/source/demo/run.sh", "demo-1.0/kernels/demo/python/own.sh"}
        tar.extractall(tmp_path / "unpacked", filter="data")
    write_files(tmp_path, {"bin/git": f'#!/bin/sh\necho "$@" >> "{tmp_path}/git-ran"\nexit 127\n'})
    (tmp_path / "bin/git").chmod(0o755)
    settings = {"offline": "", "reuse": "none"}
    code = f"from build_tools import backend as b; b.build_wheel('out', {settings}); print(b)"
    folder, path = tmp_path / "unpacked/demo-1.0", f"{tmp_path}/bin:{os.environ['PATH']}"
    assert str(folder) in output_of(
        sys.executable, "-c", code, cwd=folder, env=os.environ | {"PATH": path}
    )
    assert not (tmp_path / "git-ran").exists()
    assert (folder / "out" / wheel.path.name).read_bytes() == wheel.path.read_bytes()
    assert wheel.python("import demo; print(demo.answer())") == "43"


def test_a_bad_setting_is_one_plain_line(workspace, monkeypatch, tmp_path):
    monkeypatch.chdir(workspace.folder)
    with pytest.raises(SystemExit, match=r"^error: .*nope"):
        backend.build_wheel(str(tmp_path), {"feature": ["nope"]})
