"""Choosing and locking a platform. Nothing here compiles; `test_cross_builds.py` does."""

import json
import platform
import shutil
import zipfile

import pytest

import build_tools
from build_tools._build import provision
from build_tools._toolchains.platforms import Platforms

from helpers import REPOSITORY
from helpers.workspace import run_cli

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="it builds across from x86")
CROSS, NATIVE = Platforms("aarch64", "x86_64"), Platforms("aarch64", "aarch64")


@pytest.fixture
def on_arm(monkeypatch):
    """A stand-in for an Arm machine, which tests only our side."""
    monkeypatch.setattr(platform, "machine", lambda: "aarch64")


def test_the_platform_is_planned_and_leaves_the_version_alone(workspace):
    own, arm = workspace.plan(), workspace.plan("--platform", "aarch64")
    assert (own["platform"], arm["platform"]) == ("x86_64", "aarch64")
    assert arm | {"platform": "x86_64"} == own
    assert workspace.run("plan", "--platform", "arm").refused(2, "aarch64")
    with pytest.raises(build_tools.InputError, match=r"--platform.*aarch64"):
        build_tools.build(workspace.load(), build_tools.Options(platform="arm"))


def test_what_cannot_be_cross_compiled_is_refused_before_any_download(workspace, empty_cache):
    def refused(root, name, code, *phrases, options=()):
        run = run_cli("-C", root, "build", name, "--platform=aarch64", "--offline", *options)
        return run.refused(code, *phrases)

    assert refused(workspace.root, "demo", 2, "provisioned", options=["--toolchain=system"])
    assert refused(REPOSITORY, "aiter_mla", 2, "rocm backend cannot build for aarch64")
    assert refused(REPOSITORY, "npu_sfa", 3, "[op_package]", "Build on an aarch64 machine")
    with pytest.raises(build_tools.InputError, match="develop builds for this machine"):
        build_tools.develop(workspace.load(), build_tools.Options(platform="aarch64"))
    assert not workspace.lock_path.exists()


def test_an_arm_machine_builds_only_for_itself(workspace, on_arm):
    assert workspace.plan()["platform"] == "aarch64"
    assert workspace.run("build", "--platform=x86_64").refused(3, "Build on an x86_64 machine")


@pytest.mark.parametrize(
    ("name", "cuda", "others"),
    [
        ("example", None, [CROSS, NATIVE]),
        *((name, "13.2", [CROSS]) for name in ("example_cuda", "flashmla", "hopper_fp8")),
    ],
)
def test_one_lock_serves_each_platform(name, cuda, others):
    recipe = build_tools.load_recipe(name, REPOSITORY)
    locked = build_tools.load_lock(recipe).toolchains
    for platforms in (Platforms(), *others):
        pinned = locked[provision.lock_name(recipe, cuda, platforms)]
        assert pinned.specs == provision.wanted_specs(recipe, cuda, platforms)
        subdir = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}
        compiler = f"{subdir[platforms.build]}/gxx_impl_{subdir[platforms.target]}-"
        assert sum(file.startswith(compiler) for file in pinned.packages) == 1


def test_a_wheel_is_rebuilt_only_where_its_compilers_run(wheel_of, request):
    wheel = wheel_of("example", "demo_kernels").path
    request.getfixturevalue("on_arm")
    assert run_cli("rebuild", wheel).refused(3, "built on an x86_64 machine")


def test_smoke_does_not_blame_a_wheel_for_another_platform(wheel_of, tmp_path):
    built = wheel_of("example", "demo_kernels")
    with zipfile.ZipFile(built.path) as old, zipfile.ZipFile(tmp_path / "a.whl", "w") as new:
        for name in old.namelist():
            content = old.read(name)
            is_library = name.endswith(built.library.name)
            new.writestr(name, content[:18] + b"\xb7" + content[19:] if is_library else content)
    run = run_cli("smoke", tmp_path / "a.whl", "--json")
    assert (run.code, run.json["runs"][0]["emulated"]) == (3, False)
    assert "is for aarch64 hosts" in run.json["runs"][0]["problem"]


def test_the_audit_knows_which_products_have_an_arm_host(wheel_of):
    wheel = wheel_of("linked", "linked").path
    assert build_tools.audit(wheel, device="H200").ok
    [error] = build_tools.audit(wheel, device="NVIDIA GH200").errors
    assert "has an aarch64 host, but the libraries are for x86_64" in error.message


def test_the_index_keeps_emulation_apart_from_hardware(wheel_of, tmp_path):
    shutil.copy(wheel_of("example", "demo_kernels").path, tmp_path)
    assert run_cli("index", tmp_path).code == 0
    [wheel] = json.loads((tmp_path / "index/catalog.json").read_text())["wheels"]
    case = {"arch": "cpu", "device": "the CPU", "status": "passed", "checks": [{}]}
    runs = [{"torch": "2.10.0", "emulated": True, "cases": [case]}]
    (tmp_path / "smoke.json").write_text(json.dumps({"sha256": wheel["sha256"], "runs": runs}))
    assert run_cli("index", tmp_path).code == 0
    page = (tmp_path / "index/index.html").read_text()
    assert ("run under emulation: 1 passed" in page, "on hardware" in page) == (True, False)
    assert "On x86_64 hosts" in page


@pytest.mark.parametrize(
    ("library", "runners"),
    [
        ({}, ["ubuntu-latest", "ubuntu-24.04-arm"]),
        ({"backend": "cuda", "archs": ["100a"]}, ["sm_100", "sm_100-aarch64"]),
    ],
)
def test_the_matrix_builds_across_and_tests_natively(workspace, library, runners):
    workspace.write_fork({"csrc/a.cu": ""} if library else {})
    units = [{"sources": ["csrc/*"]}]
    variants = [{"platform": "aarch64"}, {"platform": "x86_64"}]
    workspace.recipe(library=library, units=units, variants=variants)
    jobs = workspace.run("matrix", "--json").json
    own, arm = jobs["builds"]
    assert (arm["name"], arm["version"]) == (f"{own['name']}-aarch64", own["version"])
    assert {own["runner"], arm["runner"]} == {"ubuntu-latest"}
    arguments = [word for word in arm["arguments"] if word != "--locked"]
    assert workspace.plan(*arguments)["platform"] == arm["platform"] == "aarch64"
    smokes = [(job["build"], job["runner"]) for job in jobs["smokes"]]
    assert smokes == list(zip((own["name"], arm["name"]), runners, strict=True))
    hosted = workspace.run("matrix", "--json", "--runners=").json["smokes"]
    assert hosted == ([] if library else jobs["smokes"])


def test_the_matrix_refuses_a_variant_that_no_job_could_build(workspace):
    workspace.recipe(library={"backend": "rocm"}, variants=[{"platform": "aarch64"}])
    workspace.recipe_path.write_text(
        workspace.recipe_path.read_text().replace("[library]", "[library]\ndevice_code = false")
    )
    assert workspace.run("matrix").refused(2, "variants[0]", "cannot build for aarch64")
