"""The loader's sentences, from stand-in facts about a machine. test_on_gpu.py has real ones."""

import importlib.util

import pytest

from helpers import REPOSITORY

spec = importlib.util.spec_from_file_location(
    "checks", REPOSITORY / "build_tools/runtime/_checks.py"
)
checks = importlib.util.module_from_spec(spec)
spec.loader.exec_module(checks)

RECORD = {
    "wheel": "demo",
    "version": "1.0",
    "torch": "2.10",
    "backend": "cuda",
    "cuda": "13.2",
    "needed_libraries": ["libtorch_cuda.so"],
    "archs": ["sm_90a", "sm_100f", "compute_120"],
    "runs_on": {"sm_90a": [90, 90], "sm_100f": [100, 109], "compute_120": [120, 9999]},
}


@pytest.mark.parametrize("version", ["2.10.0a0+git1234", "2.14.1+cu128", "3.0.0"])
def test_torch_that_fits(version):
    assert checks.torch_problem(RECORD, version, "12.8") is None


def test_old_torch():
    assert checks.torch_problem(RECORD, "2.9.1+cu130", "13.0") == (
        "demo 1.0 needs torch 2.10 or newer, but this is torch 2.9.1+cu130."
    )


def test_cuda_major_matters_once_a_library_is_shared_with_torch():
    record = RECORD | {"needed_libraries": ["libcublas.so.13"]}
    assert checks.torch_problem(record, "2.10.0", "13.0") is None
    assert checks.torch_problem(record, "2.10.0", "12.8") == (
        "demo 1.0 uses libcublas.so.13 from CUDA 13.2, but torch 2.10.0 comes with CUDA 12.8."
    )


def test_driver():
    assert checks.driver_problem(RECORD, (13, 0)) is None
    assert checks.driver_problem(RECORD, None) is None
    assert checks.driver_problem(RECORD, (12, 8)) == (
        "demo 1.0 needs an NVIDIA driver for CUDA 13 (580 or newer), "
        "but this machine's driver stops at CUDA 12.8."
    )


def test_gpu():
    assert checks.device_problem(RECORD, "B300", (10, 3), (13, 0)) is None
    assert checks.device_problem(RECORD, "A100", (8, 0), (13, 0)) == (
        "demo 1.0 holds no code for this GPU, A100 (compute capability 8.0): "
        "it was built for sm_90a, sm_100f, compute_120."
    )


def test_ptx_needs_a_driver_as_new_as_the_toolkit():
    assert checks.device_problem(RECORD, "GB10", (12, 1), (13, 2)) is None
    assert "PTX up to CUDA 13.0" in checks.device_problem(RECORD, "GB10", (12, 1), (13, 0))
