"""The loader's sentences, from stand-in facts about a machine. test_on_gpu.py has real ones."""

import pytest

from build_tools import parse_targets
from build_tools._backends.cuda import targets as cuda
from build_tools._backends.rocm import targets as rocm
from build_tools._backends.target import table
from build_tools._selftest.installed import Installed

from helpers import runtime_module

checks = runtime_module("_checks")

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


@pytest.mark.parametrize(
    "version", ["2.10.0a0+git1234", "2.10.0a0+b558c986e8.nv25.11", "2.14.1+cu128", "3.0.0"]
)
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


def record_of(*units):
    targets = parse_targets(",".join(units))
    return RECORD | {
        "archs": [target.name for target in targets],
        "runs_on": {t.name: [t.number, t.newest_capability] for t in targets},
        "units": [
            {"source": f"{index}.cu", "archs": [target.name for target in parse_targets(archs)]}
            for index, archs in enumerate(units)
        ],
    }


def test_the_loader_and_the_plan_agree_on_every_nvidia_gpu():
    for number, row in table("cuda")["capabilities"].items():
        for variant in ("", *{"a", "f"}.intersection(row)):
            for target in parse_targets(f"{number}{variant}+PTX"):
                record = record_of(target.name)
                for device in cuda.every_device():
                    problem = checks.device_problem(record, "GPU", divmod(device, 10), (13, 2))
                    assert (problem is None) == target.runs_on(device), (target, device)


def test_the_loader_and_the_plan_agree_on_every_amd_gpu():
    for arch in table("rocm")["processors"]:
        record = RECORD | {"backend": "rocm", "archs": [arch]}
        for device in table("rocm")["processors"]:
            problem = checks.amd_device_problem(record, "GPU", device)
            assert (problem is None) == rocm.runs_on(arch, device), (arch, device)


def test_a_jetson_needs_its_own_machine_code_or_ptx():
    orin = ("Orin", (8, 7), (13, 0))
    assert "holds no code" in checks.device_problem(record_of("80,86"), *orin)
    assert "PTX up to CUDA 13.0" in checks.device_problem(record_of("8.0+PTX"), *orin)
    assert checks.device_problem(record_of("87"), *orin) is None


def test_machine_code_beside_ptx_needs_no_newer_driver():
    record = record_of("9.0+PTX")
    assert checks.device_problem(record, "H100", (9, 0), (13, 0)) is None
    assert checks.ptx_warning(record, "H100", (9, 0), (13, 0)) is None
    assert "PTX up to CUDA 13.0" in checks.device_problem(record, "B200", (10, 0), (13, 0))


def test_a_unit_that_has_only_ptx_for_this_gpu_is_named():
    record = record_of("90a", "8.0+PTX", "100a")
    assert checks.device_problem(record, "H100", (9, 0), (13, 0)) is None
    assert checks.ptx_warning(record, "H100", (9, 0), (13, 2)) is None
    assert checks.ptx_warning(record, "H100", (9, 0), (13, 0)) == (
        "demo 1.0 cannot run the kernels of 1.cu on H100 (compute capability 9.0): they are "
        "CUDA 13.2 PTX, and the driver compiles PTX up to CUDA 13.0."
    )


@pytest.mark.parametrize(
    ("built", "running", "fits"),
    [
        (None, "2.10.0", True),
        (None, "2.10.0+cu130", True),
        (None, "2.10.1", False),
        (None, "2.10.0.dev20251101+cu130", False),
        (None, "2.10.0a0+abc", False),
        (None, "2.10.0rc1", False),
        ("2.10.0+cpu", "2.10.0", True),
        ("2.10.0a0+abc", "2.10.0a0+abc", True),
        ("2.10.0a0+abc", "2.10.0a0+def", False),
        ("2.10.0a0+abc", "2.10.0", False),
    ],
)
def test_a_libtorch_wheel_needs_the_very_torch_that_it_was_linked_to(built, running, fits):
    problem = checks.torch_problem(
        RECORD | {"abi": "libtorch", "torch_build": built}, running, "13"
    )
    assert (problem is None) == fits
    assert fits or f"runs on no other, but this is torch {running}." in problem


def test_smoke_credits_the_arch_that_the_loader_would_run():
    spans = {"sm_80": [80, 89], "compute_80": [80, 999]}
    record = {"backend": "cuda", "archs": list(spans), "runs_on": spans}
    orin = {"capability": "8.7", "archs": checks.usable_archs(record, (8, 7))}
    assert Installed(None, record).arch_for(orin) == "compute_80"
    record = {"backend": "rocm", "archs": ["gfx11-generic"], "runs_on": {}}
    radeon = {"capability": "gfx1100", "archs": checks.usable_amd_archs(record, "gfx1100")}
    assert Installed(None, record).arch_for(radeon) == "gfx11-generic"
