import platform
import re
import shutil

import pytest

import build_tools
from build_tools._build import provision
from build_tools._util.cache import Cache

from helpers import REPOSITORY, write_files

CUDA = {"backend": "cuda", "archs": ["90a"]}


@pytest.fixture
def cuda_workspace(workspace):
    workspace.write_fork({"csrc/k.cu": "__global__ void k() {}"})
    workspace.recipe(library=CUDA, units=[{"sources": ["csrc/*.c*"]}])
    return workspace


@pytest.fixture
def toolkit(cache, monkeypatch):
    """A real nvcc and g++, handed to `--toolchain system` as if they were the machine's."""
    recipe = build_tools.load_recipe("example_cuda", REPOSITORY)
    pinned = build_tools.load_lock(recipe).toolchains["cuda-13.2-linux-64"]
    compilers = provision.provisioned(
        recipe, pinned, Cache(cache, False, build_tools.Reporter())
    ).compilers
    monkeypatch.delenv("CUDACXX", raising=False)
    monkeypatch.setenv("CUDA_HOME", str(compilers.device.parent.parent))
    return compilers


@pytest.mark.usefixtures("unoptimized_bridge")
def test_the_system_compiler_gives_a_matching_platform_tag(workspace):
    wheel = workspace.build("--toolchain", "system", "--offline")
    assert wheel.python("import demo; print(demo.answer())") == "42"
    assert wheel.record["toolchain"]["origin"] == "system"
    assert "toolchains" not in workspace.lock_path.read_text()
    needed = max(int(minor) for minor in re.findall(r"GLIBC_2\.(\d+)", " ".join(wheel.imports)))
    assert wheel.path.name.endswith(f"manylinux_2_{max(needed, 28)}_{platform.machine()}.whl")


@pytest.mark.full
def test_the_system_nvcc_builds(cuda_workspace, toolkit):
    assert cuda_workspace.run("plan", "--toolchain=system", "--cuda=12.9").refused(
        2, "is CUDA 13.2"
    )
    wheel = cuda_workspace.build("--toolchain", "system")
    assert (wheel.record["cuda"], wheel.machine_code) == ("13.2", {"sm_90a"})


def test_gcc_newer_than_nvcc_allows_stops_early(cuda_workspace, toolkit, tmp_path, monkeypatch):
    """The compiler is the real one behind a script that claims version 99."""
    script = (
        f'#!/bin/sh\n[ "$1" = -dumpfullversion ] && echo 99.1 || exec {shutil.which("g++")} "$@"'
    )
    write_files(tmp_path, {"g++": script})
    (tmp_path / "g++").chmod(0o755)
    monkeypatch.setenv("CXX", str(tmp_path / "g++"))
    result = cuda_workspace.run("build", "--toolchain", "system")
    assert result.refused(3, "gcc 99.1", "CUDA 13.2 allows gcc 15")
    assert "compile" not in result.err


def test_a_recipe_cannot_ask_for_a_gcc_too_new_for_nvcc(cuda_workspace):
    cuda_workspace.recipe(library=CUDA, units=[{"sources": "csrc/*.cu"}], toolchain={"gcc": 15})
    assert cuda_workspace.run("build", "--cuda", "12.9").refused(2, "allows gcc 14")


def test_missing_tools_exit_3(cuda_workspace, tmp_path, monkeypatch):
    monkeypatch.delenv("CUDACXX", raising=False)
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    assert cuda_workspace.run("build", "--toolchain", "system").refused(3, "CUDA_HOME")
    assert cuda_workspace.run("build", "--cuda", "99.0").refused(3, "cannot be provisioned")
    cuda_workspace.recipe()
    monkeypatch.setenv("CXX", "no-such-compiler")
    assert cuda_workspace.run("build", "--toolchain", "system").refused(3, "no-such-compiler")


def test_cold_cache_offline(workspace, empty_cache):
    assert workspace.run("build", "--offline").refused(3, "not in the cache")


def test_mirror_is_asked_by_file_name_and_its_bytes_are_checked(
    workspace, server, empty_cache, monkeypatch
):
    shutil.copy(REPOSITORY / "kernels/example/kernel.lock", workspace.lock_path)
    files = build_tools.load_lock(workspace.load()).toolchains["cpu-linux-64"].packages
    server.pages = {f"/t/s3cret/mirror/{file}": b"not the package" for file in files}
    monkeypatch.setenv("KERNEL_WHEELS_CONDA_CHANNEL", f"http://{server.address}/t/s3cret/mirror")
    result = workspace.run("build")
    assert result.refused(3, "installing the toolchain failed")
    assert "s3cret" not in result.err
    assert server.requests
    assert set(server.requests) <= server.pages.keys()
    assert not list(empty_cache.glob("toolchains/compilers-*/.complete"))
