"""Importing a wheel with the real op package, and `smoke`. `torch.npu` is a stand-in."""

import ast
import re
import sys
from types import SimpleNamespace

import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from build_tools._selftest import checks

from helpers import REPOSITORY, write_files
from helpers.ascend import KERNELS, STAND_INS, stand_in_cann
from helpers.workspace import run_cli

SEARCH_PATH = "ASCEND_CUSTOM_OPP_PATH"


def imported(wheel, before=""):
    """The search path after the import, or the import's error or warning."""
    return wheel.python(f"""import os, torch, types, warnings
warnings.simplefilter("error", RuntimeWarning)
{before}
try:
    import npu_sfa
    print(os.environ["{SEARCH_PATH}"])
except (ImportError, RuntimeWarning) as problem:
    print(type(problem).__name__, problem)""")


@pytest.fixture
def own(wheel, monkeypatch):
    monkeypatch.delenv(SEARCH_PATH, raising=False)
    [vendor] = wheel.site.rglob("vendors/*")
    return vendor


def test_another_package_with_the_same_operator_is_refused(
    wheel, own, real_op_package, monkeypatch
):
    monkeypatch.setenv(SEARCH_PATH, f"/nowhere:{real_op_package}")
    assert re.fullmatch(
        rf"ImportError kw-npu-sfa \S+ has the operator sparse_flash_attention, and so has "
        rf"{real_op_package} in {SEARCH_PATH}.*op_package.prefix.",
        imported(wheel),
    )


def test_packages_with_other_operators_stay_on_the_path(wheel, own, tmp_path, monkeypatch):
    write_files(tmp_path, {f"{KERNELS}/ascend910b/kw_sparse_flash_attention/kernel.o": ""})
    write_files(tmp_path, {f"{KERNELS}/config/ascend910b/binary_info_config.json": ""})
    monkeypatch.setenv(SEARCH_PATH, f"{tmp_path}::{own}/")  # a parent process has imported it
    assert imported(wheel) == f"{own}:{tmp_path}"


@pytest.mark.parametrize("version", ["8.5.1", "9.1.0", "10.0.0"])
def test_a_cann_older_than_the_op_package_s_is_refused(wheel, own, tmp_path, monkeypatch, version):
    monkeypatch.setenv("ASCEND_HOME_PATH", str(stand_in_cann(tmp_path, version)))
    refusal = f"needs CANN 9.1 or newer, but {tmp_path} is CANN 8.5."
    assert imported(wheel).endswith(refusal if version == "8.5.1" else str(own))


def test_an_import_after_the_npu_has_started_warns(wheel, own, monkeypatch):
    started = "torch.npu = types.SimpleNamespace(is_initialized=lambda: True)"
    assert re.match("RuntimeWarning .* after the NPU has started", imported(wheel, started))
    monkeypatch.setenv(SEARCH_PATH, str(own))
    assert imported(wheel, started) == str(own)


def test_smoke_imports_the_wheel_before_the_npu_starts(wheel, own, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(STAND_INS / "torch_npu"))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.setenv("NPU_STARTS", str(tmp_path / "starts"))
    options = ("--python", sys.executable, "--case", "bsnd_single_keys")
    run = run_cli("smoke", wheel.path, *options)
    assert run.code == 1, run.out + run.err  # the stand-in cannot hold a tensor
    assert "Ascend910B3" in run.out
    starts = (tmp_path / "starts").read_text().splitlines()
    assert {line.rpartition("/vendors/")[2] for line in starts} == {"custom_transformer"}


def test_smoke_uses_only_what_torch_npu_has(torch_npu):
    module = ast.parse(torch_npu.read("torch_npu/npu/__init__.py"))
    assigned = (node for node in module.body if isinstance(node, ast.Assign))
    [public] = (ast.literal_eval(n.value) for n in assigned if ast.unparse(n.targets) == "__all__")
    source = "".join(p.read_text() for p in (REPOSITORY / "build_tools/_selftest").glob("*.py"))
    used = re.findall(
        r"(?:runtime|\bdevices|getattr\(torch, device.type\))\.(?!get\()(\w+)\(", source
    )
    assert {"Event", "Stream", "graph", "is_available", "set_device"} < set(used)
    assert {*used, "NPUGraph", "get_device_properties", "is_initialized"} - set(public) == {
        "_sleep"
    }
    assert "torch.cuda." not in source


def test_the_stream_check_keeps_a_device_busy_without_sleep():
    trial = SimpleNamespace(runtime=SimpleNamespace(), device=torch.device("meta"))
    with FlopCounterMode(display=False) as work:
        checks._keep_busy(trial)
    assert work.get_total_flops() > 1e13
