"""The audit of real Ascend kernels. CANN's compiler wrote a JSON file beside each: the oracle."""

import json
import re
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import build_tools
from build_tools._backends import backend_named

from helpers.ascend import KERNELS, VLLM_ASCEND, download
from helpers.workspace import run_cli


@pytest.fixture(scope="module")
def kernel_file(real_op_package):
    return min(real_op_package.rglob("*.o"))


def repacked(wheel, folder, change):
    """`change` gives the members that replace one. RECORD is left as it was."""
    path = folder / wheel.path.name
    with zipfile.ZipFile(wheel.path) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            members = (
                change(name, old.read(name)) if name.endswith(".o") else {name: old.read(name)}
            )
            for member in members.items():
                new.writestr(*member)
    return path


def test_the_kernels_of_vllm_ascend_s_wheel_are_those_that_cann_lists():
    path = download(*VLLM_ASCEND)
    libraries = build_tools.audit(path).as_json(kernels=True)["libraries"]
    found = {item["path"]: item["kernels"] for item in libraries if not item["host"]}
    with zipfile.ZipFile(path) as archive:
        files = [name for name in archive.namelist() if name.endswith(".o")]
        about = {name: json.loads(archive.read(f"{name[:-2]}.json")) for name in files}
    assert len(files) == 175
    assert found.keys() == about.keys()
    for name, kernels in found.items():
        listed = {entry["kernelName"] for entry in about[name].get("kernelList", [about[name]])}
        # A kernel for both kinds of core has a function for each.
        assert {re.sub("_mix_ai[cv]$", "", kernel["name"]) for kernel in kernels} == listed
        assert {(kernel["arch"], kernel["size"] > 0) for kernel in kernels} == {("A2", True)}


def test_the_report_has_a_row_for_each_soc_and_operator(wheel, tmp_path):
    run = run_cli("audit", wheel.path, "--device", "910B3", "--kernels")
    assert run.code == 0, run.out
    assert re.search(r"A2 +ascend910b/sparse_flash_attention +128 kernels in 2 files", run.out)
    assert re.search(r"A2 +\d+ B +SparseFlashAttention_\w+_mix_aic\n", run.out)
    assert run_cli("audit", wheel.path, "--device", "A3").code == 1

    socs = ("ascend910b", "ascend910_93", "ascend310p")
    more = repacked(wheel, tmp_path, lambda n, c: {n.replace(socs[0], soc): c for soc in socs})
    groups = run_cli("audit", more, "--json").json["code_folders"]
    assert [(g["arch"], g["folder"].partition(KERNELS)[2], g["kernels"]) for g in groups] == [
        ("A2", "/ascend910b/sparse_flash_attention", 128),
        ("A3", "/ascend910_93/sparse_flash_attention", 128),
        ("ascend310p", "/ascend310p/sparse_flash_attention", 128),
    ]


@pytest.mark.parametrize(("kept", "checks"), [(0, {"plan"}), (5000, {"plan", "damaged"})])
def test_a_file_in_the_right_folder_is_not_yet_a_kernel(wheel, tmp_path, kept, checks):
    cut = repacked(wheel, tmp_path, lambda name, content: {name: content[:kept]})
    assert {finding.check for finding in build_tools.audit(cut).errors} == {"record", *checks}


def test_the_soc_of_a_file_outside_its_folder_is_not_checked(kernel_file):
    [finding] = build_tools.audit(kernel_file, device="A2").findings
    assert (finding.severity, finding.message[:11]) == ("warning", "not checked")


@settings(max_examples=40)
@given(st.lists(st.tuples(st.integers(-16000, 63), st.integers(0, 255)), min_size=1, max_size=40))
def test_a_corrupt_kernel_file_is_read_or_refused(kernel_file, changes):
    content = bytearray(kernel_file.read_bytes())
    for place, byte in changes:  # its header and its tables
        content[place] = byte
    try:
        image = backend_named("ascend").device_code.read_code_object(bytes(content))
    except ValueError:
        return
    assert all(kernel.size <= len(content) for kernel in image.kernels)
