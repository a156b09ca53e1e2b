"""One build of each CPU wheel, tested under other Pythons and torches from conda-forge."""

import asyncio
import os
import shutil

import pytest

from helpers import REPOSITORY, SHARED_CACHE
from helpers.wheels import PREBUILT, output_of

pytestmark = pytest.mark.full

TOOLS = ["hypothesis", "ninja", "numpy", "psutil", "pybind11", "pytest", "setuptools"]


def environment_with(python, torch):
    import rattler

    prefix = SHARED_CACHE / "test-environments" / f"python{python}-torch{torch}"
    specs = [f"python {python}.*", f"pytorch {torch}.* cpu_*", *TOOLS]
    virtual = rattler.VirtualPackage.detect()
    records = asyncio.run(rattler.solve(["conda-forge"], specs, virtual_packages=virtual))
    asyncio.run(rattler.install(records, prefix, show_progress=False))
    return prefix


@pytest.mark.parametrize(
    ("python", "torch"), [("3.10", "2.10"), ("3.13", "2.10"), ("3.12", "2.13"), ("3.13", "2.14")]
)
def test_same_wheels_pass_the_same_tests(wheel_of, tmp_path, python, torch):
    for wheel in (wheel_of("example", "demo_kernels"), wheel_of("probe", "probe")):
        shutil.copy(wheel.path, tmp_path)
    prefix = environment_with(python, torch)
    interpreter = prefix / "bin/python"
    versions = output_of(
        interpreter, "-c", "import sys, torch; print(sys.version, torch.__version__)"
    )
    assert versions.startswith(f"{python}.")
    assert versions.split()[-1].startswith(f"{torch}.")
    # conda keeps pybind11's headers apart from torch's, where the comparison build looks.
    variables = {PREBUILT: str(tmp_path), "CPLUS_INCLUDE_PATH": str(prefix / "include")}
    report = output_of(
        *(interpreter, "-m", "pytest", "-q", "tests/test_example.py", "tests/bridge"),
        cwd=REPOSITORY,
        env=os.environ | variables,
    )
    assert " passed" in report
    assert "skipped" not in report
