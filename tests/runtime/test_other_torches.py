"""One build of each CPU wheel, tested under other Pythons and torches from conda-forge."""

import asyncio
import os
import shutil

import pytest

from helpers import REPOSITORY, SHARED_CACHE
from helpers.wheels import PREBUILT, output_of
from helpers.workspace import run_cli

pytestmark = pytest.mark.full

TOOLS = ["hypothesis", "ninja", "numpy", "psutil", "pybind11", "pytest", "setuptools"]
# They run the tool itself, whose dependencies these environments lack.
NEED_THE_TOOL = ("test_import_time_calls.py", "test_aten.py::test_the_table_of_what_is_covered")


def environment_with(python, torch):
    import rattler

    prefix = SHARED_CACHE / "test-environments" / f"python{python}-torch{torch}"
    specs = [f"python {python}.*", f"pytorch {torch}.* cpu_*", *TOOLS]
    virtual = rattler.VirtualPackage.detect()
    records = asyncio.run(rattler.solve(["conda-forge"], specs, virtual_packages=virtual))
    asyncio.run(rattler.install(records, prefix, show_progress=False))
    return prefix


def variables_for(prefix, wheels):
    """conda keeps pybind11's headers, and some of torch's, where no comparison build looks."""
    include = f"{prefix}/include:{prefix}/include/torch/csrc/api/include"
    return {PREBUILT: str(wheels), "CPLUS_INCLUDE_PATH": include}


@pytest.mark.parametrize(
    ("python", "torch"), [("3.10", "2.10"), ("3.13", "2.10"), ("3.12", "2.13"), ("3.13", "2.14")]
)
def test_same_wheels_pass_the_same_tests(wheel_of, tmp_path, python, torch):
    for names in (("example", "demo_kernels"), ("probe", "probe"), ("objects", "objects")):
        shutil.copy(wheel_of(*names).path, tmp_path)
    prefix = environment_with(python, torch)
    interpreter = prefix / "bin/python"
    versions = output_of(
        interpreter, "-c", "import sys, torch; print(sys.version, torch.__version__)"
    )
    assert versions.startswith(f"{python}.")
    assert versions.split()[-1].startswith(f"{torch}.")
    variables = variables_for(prefix, tmp_path)
    report = output_of(
        *(interpreter, "-m", "pytest", "-q", "tests/kernels/test_example.py", "tests/bridge"),
        *(f"--deselect=tests/bridge/{name}" for name in NEED_THE_TOOL),
        cwd=REPOSITORY,
        env=os.environ | variables,
    )
    assert " passed" in report
    assert "skipped" not in report


@pytest.mark.parametrize(("python", "torch"), [("3.10", "2.10"), ("3.13", "2.14")])
def test_python_objects_match_the_pybind_build_for_that_torch(wheel_of, tmp_path, python, torch):
    shutil.copy(wheel_of("objects", "objects").path, tmp_path)
    prefix = environment_with(python, torch)
    variables = variables_for(prefix, tmp_path)
    test = "tests/bridge/test_python_objects.py::test_outcomes_match_a_live_pybind_build"
    command = (prefix / "bin/python", "-m", "pytest", "-q", "-m", "full", test)
    assert "1 passed" in output_of(*command, cwd=REPOSITORY, env=os.environ | variables)


@pytest.mark.parametrize(("python", "torch"), [("3.10", "2.10"), ("3.13", "2.14")])
def test_aiter_loads_and_checks_its_arguments(wheel_of, python, torch):
    code = """import torch, aiter_mla
x = torch.zeros(1)
try:
    aiter_mla._C.mla_prefill_asm_fwd(x, x, x, x, x, x, 1, 1.0, x, x)
except ValueError as error:
    print(torch.__version__[:4], error)"""
    site = {"PYTHONPATH": str(wheel_of("aiter_mla", "kw_aiter_mla").site)}
    said = output_of(environment_with(python, torch) / "bin/python", "-c", code, env=site)
    assert said.strip() == f"{torch} Q must have dtype BFloat16, not Float"


@pytest.mark.parametrize(("python", "torch"), [("3.10", "2.10"), ("3.13", "2.14")])
def test_smoke_and_aliasing_under_other_torches(wheel_of, python, torch):
    options = ["--python", environment_with(python, torch), "--compile-backend", "aot_eager"]
    options += ["--case", "good", "--case", "reuses*", "--case", "into_[dt]*"]
    run = run_cli("smoke", wheel_of("faults", "faults").path, *options)
    assert run.code == 0, run.out
