"""A fork that passes its modules' files to `torch.ops.load_library`, added and built unedited."""

import shutil
from pathlib import Path

import pytest

import build_tools

from helpers import computed_once
from helpers.wheels import PROBES, Wheel
from helpers.workspace import run_cli


@pytest.fixture(scope="module")
def wheel(run_folder):
    def add_and_build():
        root = run_folder / "by_path"
        fork = shutil.copytree(PROBES / "by_path", root / "fork")
        result = run_cli("-C", root, "add", "paths", "--path", fork, "--no-check")
        assert result.code == 0, result.err
        return str(build_tools.build(build_tools.load_recipe("paths", root)).wheel)

    return Wheel(Path(computed_once(run_folder / "wheels", "by_path", add_and_build)))


def test_the_forks_own_loader_registers_every_module(wheel):
    code = "import paths, paths._second; print(paths.TOTAL, paths._second.second())"
    assert wheel.python(code) == "42 2"
    assert "py3-none-manylinux" in wheel.path.name


@pytest.mark.parametrize(
    "path",
    [
        "FileFinder(folder, (ExtensionFileLoader, EXTENSION_SUFFIXES)).find_spec('_first').origin",
        "glob.glob(folder + '/_first*.so')[0]",
    ],
)
def test_a_file_loads_without_its_package_in_any_thread(wheel, path):
    code = f"""
import concurrent.futures, glob, sys, torch
from importlib.machinery import *
folder = {str(wheel.site / "paths")!r}
concurrent.futures.ThreadPoolExecutor().submit(torch.ops.load_library, {path}).result()
print(torch.ops.paths.first(), "paths" in sys.modules, hasattr(torch.ops.paths, "second"))
import paths._first
print(paths._first.first(), paths.TOTAL)
"""
    assert wheel.python(code).split() == ["40", "False", "False", "40", "42"]


def test_the_file_can_be_imported_by_its_location(wheel):
    code = f"""
from importlib.util import *
spec = spec_from_file_location("_second", {str(wheel.site / "paths/_second.so")!r})
spec.loader.exec_module(module := module_from_spec(spec))
print(module.second())
"""
    assert wheel.python(code) == "2"


def test_the_loaders_checks_run_at_each_attempt(wheel):
    code = f"""
import ctypes, torch
real, torch.__version__ = torch.__version__, "2.9.0"
for _ in range(2):
    try:
        ctypes.CDLL({str(wheel.site / "paths/_first.so")!r})
    except OSError as error:
        print(error)
torch.__version__ = real
print(type(ctypes.CDLL({str(wheel.site / "paths/_first.so")!r})) is ctypes.CDLL)
print(torch.ops.paths.first())
"""
    refusal = "paths 1.0 needs torch 2.10 or newer, but this is torch 2.9.0."
    assert wheel.python(code).splitlines() == [refusal, refusal, "True", "40"]
