"""The loader's sentences, from simulated facts about a machine. test_on_gpu.py has real ones."""

import importlib
import warnings
from types import SimpleNamespace

import pytest
import torch

from build_tools import Target, parse_targets
from build_tools._backends import backend_named
from build_tools._backends.cuda import load_checks as cuda_checks
from build_tools._backends.cuda.targets import CAPABILITIES
from build_tools._selftest.installed import Installed

from helpers import runtime_module

devices = runtime_module("_devices")

RECORD = {
    "wheel": "demo",
    "version": "1.0",
    "torch": "2.10",
    "backend": "cuda",
    "cuda": "13.2",
    "needed_libraries": ["libtorch_cuda.so"],
    "archs": ["sm_90a", "sm_100f", "compute_120"],
    "units": [],
    "runs_on": {"sm_90a": [90, 90], "sm_100f": [100, 109], "compute_120": [120, 9999]},
}


class Machine:
    """Patches what torch and the driver report, then asks the wheel's loader."""

    def __init__(self, monkeypatch):
        self.patch = monkeypatch.setattr
        self.patch(torch, "npu", SimpleNamespace(), raising=False)
        self.patch(devices, "_load_checks", self._checks)

    @staticmethod
    def _checks(record):
        return importlib.import_module(f"build_tools._backends.{record['backend']}.load_checks")

    def problem(self, record, version="2.10.0", cuda="13.0", hip=None, driver=None):
        self.patch(torch, "__version__", version)
        self.patch(torch, "version", SimpleNamespace(cuda=cuda, hip=hip))
        self.patch(cuda_checks, "driver_cuda_version", lambda: driver)
        return devices.machine_problem(record)

    def describe(self, record, **properties):
        module = getattr(torch, devices.device_type(record))
        self.patch(module, "get_device_properties", lambda _: SimpleNamespace(**properties), False)
        return devices.describe_device(record, 0)

    def nvidia(self, record, name, capability, driver):
        """The description, with the text of any warning."""
        self.patch(cuda_checks, "driver_cuda_version", lambda: driver)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            found = self.describe(record, name=name, major=capability[0], minor=capability[1])
        return found | {"warning": str(caught[0].message) if caught else None}


@pytest.fixture
def machine(monkeypatch):
    return Machine(monkeypatch)


@pytest.mark.parametrize(
    "version", ["2.10.0a0+git1234", "2.10.0a0+b558c986e8.nv25.11", "2.14.1+cu128", "3.0.0"]
)
def test_torch_that_fits(machine, version):
    assert machine.problem(RECORD, version, "12.8") is None


def test_old_torch(machine):
    assert machine.problem(RECORD, "2.9.1+cu130", "13.0") == (
        "demo 1.0 needs torch 2.10 or newer, but this is torch 2.9.1+cu130."
    )


def test_cuda_major_matters_once_a_library_is_shared_with_torch(machine):
    record = RECORD | {"needed_libraries": ["libcublas.so.13"]}
    assert machine.problem(record, "2.10.0", "13.0") is None
    assert machine.problem(record, "2.10.0", "12.8") == (
        "demo 1.0 uses libcublas.so.13 from CUDA 13.2, but torch 2.10.0 comes with CUDA 12.8."
    )


def test_driver(machine):
    assert machine.problem(RECORD, driver=(13, 0)) is None
    assert machine.problem(RECORD, driver=None) is None
    assert machine.problem(RECORD, driver=(12, 8)) == (
        "demo 1.0 needs an NVIDIA driver for CUDA 13 (580 or newer), "
        "but this machine's driver stops at CUDA 12.8."
    )


def test_zstd_needs_a_later_driver_than_cuda_12_does(machine):
    record = RECORD | {"cuda": "12.8", "compression": ["zstd"]}
    assert machine.problem(record | {"compression": ["lz4"]}, driver=(12, 2)) is None
    assert machine.problem(record, driver=(12, 4)) is None
    assert "driver for CUDA 12.4 (550 or newer)" in machine.problem(record, driver=(12, 2))


def test_gpu(machine):
    assert machine.nvidia(RECORD, "B300", (10, 3), (13, 0))["unfit"] is None
    assert machine.nvidia(RECORD, "A100", (8, 0), (13, 0))["unfit"] == (
        "demo 1.0 holds no code for this GPU, A100 (compute capability 8.0): "
        "it was built for sm_90a, sm_100f, compute_120."
    )


def test_ptx_needs_a_driver_as_new_as_the_toolkit(machine):
    assert machine.nvidia(RECORD, "GB10", (12, 1), (13, 2))["unfit"] is None
    assert "PTX up to CUDA 13.0" in machine.nvidia(RECORD, "GB10", (12, 1), (13, 0))["unfit"]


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


def test_the_loader_and_the_plan_agree_on_every_nvidia_gpu(machine):
    for number, row in CAPABILITIES.items():
        for variant in ("", *{"a", "f"}.intersection(row)):
            for target in parse_targets(f"{number}{variant}+PTX"):
                record = record_of(target.name)
                for device in CAPABILITIES:
                    problem = machine.nvidia(record, "GPU", divmod(device, 10), (13, 2))["unfit"]
                    assert (problem is None) == target.runs_on(device), (target, device)


def test_the_loader_and_the_plan_agree_on_every_amd_gpu(machine):
    rocm = backend_named("rocm").targets
    for arch in rocm.processors:
        record = RECORD | {"backend": "rocm", "archs": [arch]}
        for device in rocm.processors:
            problem = machine.describe(record, name="GPU", gcnArchName=device)["unfit"]
            assert (problem is None) == rocm.runs_on(arch, Target(device)), (arch, device)


def test_a_jetson_needs_its_own_machine_code_or_ptx(machine):
    orin = ("Orin", (8, 7), (13, 0))
    assert "holds no code" in machine.nvidia(record_of("80,86"), *orin)["unfit"]
    assert "PTX up to CUDA 13.0" in machine.nvidia(record_of("8.0+PTX"), *orin)["unfit"]
    assert machine.nvidia(record_of("87"), *orin)["unfit"] is None


def test_machine_code_beside_ptx_needs_no_newer_driver(machine):
    record = record_of("9.0+PTX")
    assert machine.nvidia(record, "H100", (9, 0), (13, 0))["unfit"] is None
    assert machine.nvidia(record, "H100", (9, 0), (13, 0))["warning"] is None
    assert "PTX up to CUDA 13.0" in machine.nvidia(record, "B200", (10, 0), (13, 0))["unfit"]


def test_a_unit_that_has_only_ptx_for_this_gpu_is_named(machine):
    record = record_of("90a", "8.0+PTX", "100a")
    assert machine.nvidia(record, "H100", (9, 0), (13, 0))["unfit"] is None
    assert machine.nvidia(record, "H100", (9, 0), (13, 2))["warning"] is None
    assert machine.nvidia(record, "H100", (9, 0), (13, 0))["warning"] == (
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
def test_a_libtorch_wheel_needs_exactly_the_torch_that_it_was_linked_to(
    machine, built, running, fits
):
    problem = machine.problem(RECORD | {"abi": "libtorch", "torch_build": built}, running)
    assert (problem is None) == fits
    assert fits or f"runs on no other, but this is torch {running}." in problem


def test_smoke_reports_the_arch_that_the_loader_would_run(machine):
    spans = {"sm_80": [80, 89], "compute_80": [80, 999]}
    record = RECORD | {"backend": "cuda", "archs": list(spans), "runs_on": spans}
    orin = machine.nvidia(record, "Orin", (8, 7), None)
    assert Installed(None, record).arch_for(orin) == "compute_80"
    record = {"backend": "rocm", "archs": ["gfx11-generic"], "runs_on": {}}
    radeon = machine.describe(record, name="Radeon", gcnArchName="gfx1100")
    assert Installed(None, record).arch_for(radeon) == "gfx11-generic"


def test_amd_features_and_torch(machine):
    record = RECORD | {"backend": "rocm", "archs": ["gfx950", "gfx942:xnack-"]}
    mi300 = machine.describe(record, name="MI300X", gcnArchName="gfx942:sramecc+:xnack-")
    assert mi300["unfit"] is None
    assert machine.describe(record, name="MI300X", gcnArchName="gfx942:xnack+")["unfit"] == (
        "demo 1.0 holds no code for this GPU, MI300X (gfx942:xnack+): "
        "it was built for gfx950, gfx942:xnack-."
    )
    assert machine.problem(record, hip="7.0.51831") is None
    assert "without ROCm" in machine.problem(record, hip=None)


@pytest.mark.parametrize(
    ("name", "archs"),
    [
        ("Ascend910B3", ["A2"]),
        ("Ascend910_9382", ["A3"]),
        ("Ascend950PR_9599", ["A5"]),
        ("Ascend910B", []),
    ],
)
def test_the_name_of_an_npu_gives_its_generation(machine, name, archs):
    record = RECORD | {"backend": "ascend", "archs": ["A2", "A3", "A5"]}
    record |= backend_named("ascend").packaging.record_fields((), None)
    assert machine.describe(record, name=name)["archs"] == archs
