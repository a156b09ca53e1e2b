"""What is checked before a build starts. CANN is a stand-in with a real version file's layout."""

import re
import shutil
import venv

import pytest
from packaging.requirements import Requirement

import build_tools
from build_tools._backends import backend_named
from build_tools._backends.ascend.versions import VERSIONS
from build_tools._sources.pypi import pypi_tree
from build_tools._sources.tree import Selection

from helpers import REPOSITORY, write_files
from helpers.ascend import npu_sfa_over_a_stand_in_project, stand_in_cann
from helpers.workspace import run_cli

RELEASED = REPOSITORY / "tests/released/82559d9"


@pytest.fixture
def build(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    yield lambda: run_cli("-C", REPOSITORY, "build", "npu_sfa", "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.fixture
def plan_with(tmp_path):
    recipe = npu_sfa_over_a_stand_in_project(tmp_path) / "kernels/npu_sfa/kernel.toml"

    def plan(pattern="^$", replacement=""):
        recipe.write_text(re.sub(pattern, replacement, recipe.read_text()))
        return run_cli("-C", tmp_path, "plan", "npu_sfa", "--json")

    return plan


def test_without_one_whole_cann_no_wheel_is_written(build, tmp_path, monkeypatch):
    assert build().refused(3, "no CANN", "Install", "ASCEND_HOME_PATH")
    stand_in_cann(tmp_path / "Ascend/ascend-toolkit/latest")
    monkeypatch.setenv("ASCEND_HOME_PATH", str(tmp_path))
    assert build().refused(3, "holds no CANN")
    monkeypatch.setenv("ASCEND_HOME_PATH", str(stand_in_cann(tmp_path / "runtime", script="")))
    assert build().refused(3, "bisheng")
    other = f"export ASCEND_OPP_PATH={tmp_path}/runtime/opp"
    monkeypatch.setenv("ASCEND_HOME_PATH", str(stand_in_cann(tmp_path / "mixed", script=other)))
    assert build().refused(3, "must not be mixed")


@pytest.mark.parametrize(
    ("version", "named"),
    [("8.5.1", "is CANN 8.5"), ("9.2.0-beta.1", "is CANN 9.2"), ("", "states no version")],
)
def test_another_cann_is_refused_before_anything_is_fetched(
    build, tmp_path, monkeypatch, empty_cache, version, named
):
    monkeypatch.setenv("ASCEND_HOME_PATH", str(stand_in_cann(tmp_path / "cann", version)))
    assert build().refused(3, "needs CANN 9.1", named)
    assert not (empty_cache / "downloads").exists()


def test_the_pin_s_own_files_name_the_recipe_s_cann_and_torch_npu(real_op_package, torch_npu):
    recipe = build_tools.load_recipe("npu_sfa", REPOSITORY)
    source, cache = recipe.source, build_tools.Options().open_cache(build_tools.Reporter())
    selection = Selection(("README.md", "requirements.txt"), ())
    pin = pypi_tree(source.pypi, source.version, source.sha256, selection, cache)
    assert f"CANN == {recipe.op_package.cann}.".encode() in pin.read("README.md")
    assert f"={recipe.op_package.cann}." in (real_op_package / "version.info").read_text()
    [asked] = re.findall(r"torch-npu==(\S+)", pin.read("requirements.txt").decode())
    assert asked == backend_named("ascend").toolchains.headers_for(recipe)["version"]
    assert asked in Requirement(*recipe.wheel.dependencies).specifier
    library = torch_npu.read("torch_npu/lib/libtorch_npu.so")
    assert b"\0aoti_torch_get_current_npu_stream\0" in library


def test_a_pin_for_another_cann_is_refused(plan_with, tmp_path):
    write_files(tmp_path, {"fork/csrc/version.info": "Version=9.2.0\nversion_dir=cann\n"})
    assert plan_with().refused(2, "op_package.cann is 9.1", "csrc/version.info", "for CANN 9.2")
    note = plan_with('cann = "9.1"', "").json["notes"][0]
    assert re.search("not checked.*version.info says 9.2", note)


@pytest.mark.parametrize("cann", VERSIONS["torch_npu_by_cann"])
@pytest.mark.parametrize("dependencies", ["", '"torch_npu"', '"torch-npu==2.9.0"'])
def test_a_torch_npu_for_another_cann_is_refused_and_the_advice_works(
    plan_with, cann, dependencies
):
    plan_with('cann = ".*"', f'cann = "{cann}"')
    run = plan_with(r"dependencies = .*", f"dependencies = [{dependencies}]")
    assert run.refused(2, "wheel.dependencies allows", f"op_package.cann is {cann}")
    [advice] = re.findall(r'Write (".*")', run.err)
    assert plan_with(r"dependencies = .*", f"dependencies = [{advice}]").code == 0


def test_an_unknown_cann_is_said_to_be_unchecked(plan_with):
    assert "torch-npu is not checked" in plan_with('"9.1"', '"11.0"').json["notes"][0]
    assert plan_with('"11.0"', '"9.1.RC1"').refused(2, "op_package.cann", "form X.Y")


def test_a_prefix_is_refused_if_the_operator_s_name_is_not_its_folder_s(plan_with):
    assert "Set op_package.prefix" in plan_with().json["notes"][0]
    run = plan_with('cann = "9.1"', 'cann = "9.1"\nprefix = "kw"')
    assert run.refused(2, "op_package.prefix", "OP_ADD(SparseFlashAttention)")


def test_the_released_recipe_keeps_its_operator_s_name_and_its_headers(tmp_path):
    for workspace in (REPOSITORY, RELEASED):
        folder = "kernels/npu_sfa"
        shutil.copytree(workspace / folder, tmp_path / folder, dirs_exist_ok=True)
    recipe = build_tools.load_recipe("npu_sfa", tmp_path)
    plan = build_tools.plan(recipe, build_tools.Options(arch="A2,A5"))
    assert "-DASCEND_OP_NAME=sparse_flash_attention" in plan.op_package.commands[0]
    assert backend_named("ascend").toolchains.headers_for(recipe)["version"] == "2.14.0"
    assert re.search(
        "does not declare ascend950.*not checked.*replaces any operator", " ".join(plan.notes)
    )


def test_a_python_without_cann_s_packages_is_refused(scene, wheel, tmp_path, monkeypatch):
    """The provisioned Python, which the advice leads to, is in test_vendor_project.py."""
    venv.create(tmp_path / "bare", symlinks=True)
    monkeypatch.setenv("PATH", str(tmp_path / "bare/bin"), prepend=":")
    module = scene.root / "chosen/python/scipy.py"
    module.unlink()
    try:
        run = scene("--out", tmp_path / "out")
    finally:
        module.touch()
    assert run.refused(3, "needs scipy, which", "bare/bin/python3", "[toolchain]\npackages = [")
    shipped = build_tools.load_recipe("npu_sfa", REPOSITORY).toolchain.packages
    assert {spec.split()[0] for spec in shipped} > set(VERSIONS["python_packages"].values())


def test_a_project_in_a_folder_with_the_operator_s_name_is_renamed_too(plan_with, tmp_path):
    files = {"CMakeLists.txt": "", "op_host/def.cpp": "OP_ADD(SparseFlashAttention);"}
    write_files(tmp_path / "fork/sparse_flash_attention", files)
    run = plan_with('project = "csrc"', 'project = "sparse_flash_attention"\nprefix = "kw"')
    assert run.json["op_package"]["commands"][0][2] == "$SOURCE/kw_sparse_flash_attention"
