"""From `add` to a wheel that runs."""

import os
import re
import shutil
import sys
import zipfile

import pytest
import torch

import build_tools

from helpers import REPOSITORY, write_files
from helpers.adding import SIMPLE, setup_py
from helpers.git import Repository
from helpers.wheels import PROBES, Wheel, output_of
from helpers.workspace import FORK, run_cli

SHARED = """#include <torch/extension.h>
int answer() { return WHICH; }
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("answer", &answer);
  m.def("fill", [](at::Tensor x) { *x.data_ptr<float>() = WHICH; });
}
"""
EMPTY_MODULE = """#include <Python.h>
#include <torch/library.h>
PyMODINIT_FUNC PyInit__ops() {
  static PyModuleDef module = {PyModuleDef_HEAD_INIT, "_ops", nullptr, -1, NULL};
  return PyModule_Create(&module);
}
TORCH_LIBRARY(demo, m) { m.def("three", [] { return int64_t{3}; }); }
"""


def test_the_tutorial(tmp_path):
    remote = Repository(tmp_path / "demo_fork", {})
    shutil.copytree(REPOSITORY / "examples/demo_fork", remote.path, dirs_exist_ok=True)
    source = ("--git", remote.path.as_uri(), "--pin", remote.commit({}), "--backend", "cpu")
    added = run_cli("-C", tmp_path, "add", "demo", *source)
    assert (added.code, "passed: The compiler's front end passes" in added.out) == (0, True)
    page = (REPOSITORY / "docs/add.md").read_text()
    write_files(tmp_path, dict(re.findall(r"(?s)```python\n# (\S+)\n(.*?)```", page)))
    wheel = run_cli("-C", tmp_path, "build", "demo").out.strip()
    [run] = run_cli("smoke", wheel, "--compile-backend", "aot_eager", "--json").json["runs"]
    assert [(case["case"], case["status"]) for case in run["cases"]] == [("rms_norm", "passed")]
    pip = (sys.executable, "-m", "pip", "wheel", "--no-build-isolation", "--no-deps", "--no-index")
    path = os.environ | {"PYTHONPATH": str(REPOSITORY)}
    output_of(*pip, "-w", tmp_path / "by pip", tmp_path / "kernels/demo", env=path)
    [by_pip] = (tmp_path / "by pip").iterdir()
    assert Wheel(by_pip).python("import demo_kernels as k; print(callable(k.rms_norm))") == "True"


def test_several_extensions_make_one_wheel(adding):
    extensions = [
        *(f'CppExtension("demo._{n}", ["a.cpp"], define_macros=[("WHICH", {n})])' for n in (1, 2)),
        'CppExtension("_ops", ["ops.cpp"])',
    ]
    files = {"a.cpp": SHARED, "ops.cpp": EMPTY_MODULE, "setup.py": setup_py(", ".join(extensions))}
    adding.add(files | {"demo/__init__.py": ""})
    built = build_tools.build(adding.recipe)
    assert built.audit.findings == ()
    program = """
import torch, _ops
from demo import _2, _1
def step(x):
    y = x + 1
    _2.fill(y)
    return y
filled = torch.compile(step, backend="aot_eager", fullgraph=True)(torch.zeros(2))
print(_1.answer(), _2.answer(), torch.ops.demo.three(), filled.tolist())
"""
    assert Wheel(built.wheel).python(program) == "1 2 3 [2.0, 1.0]"


@pytest.mark.full
def test_libtorch_abi_against_the_installed_torch(adding):
    source = (PROBES / "libtorch/answer.cpp").read_text()
    report = adding.add(SIMPLE | {"csrc/api.cpp": source}, "--toolchain", "system", check=True)
    assert (report["abi"], report["verdict"]) == ("libtorch", "passed")
    built = build_tools.build(adding.recipe, build_tools.Options(toolchain="system"))
    wheel, release = Wheel(built.wheel), torch.__version__.partition("+")[0]
    assert "-py3-none-" in built.wheel.name
    assert not any(re.match("_?Py", name) for name in wheel.imports)
    assert "tied::squared(Tensor x) -> Tensor" in built.operators
    with zipfile.ZipFile(built.wheel) as archive:
        assert (
            f"Requires-Dist: torch=={release}\n"
            in archive.read("demo-1.0.dist-info/METADATA").decode()
        )
    program = """
import demo, torch
x = torch.zeros(2, requires_grad=True)
torch.ops.tied.squared(x + 3).sum().backward()
print(demo.soft(x, dim=0).tolist(), demo.described(x), x.grad.tolist())
try:
    demo.soft(x, 5)
except IndexError as error:
    print(str(error)[:22])
"""
    assert wheel.python(program) == "[0.5, 0.5] [2] cpu 1.5 [6.0, 6.0]\nDimension out of range"
    assert wheel.error_of("import torch; torch.__version__ = '2.99.0'; import demo") == (
        f"ImportError demo 1.0 was built against torch {release} and runs on no other, "
        "but this is torch 2.99.0."
    )


def test_libtorch_refusals(workspace):
    workspace.write_fork(FORK)
    workspace.recipe(library={"abi": "libtorch"}, wheel={"torch": "2.99.1"})
    assert workspace.run("build", "--toolchain", "system").refused(3, "for torch 2.99.1")
    workspace.recipe(wheel={"torch": "2.12.1"})
    assert workspace.run("plan").refused(2, "wheel.torch", "X.Y")
    workspace.recipe(library={"abi": "libtorch", "backend": "rocm"})
    assert workspace.run("plan").refused(2, "library.abi")


@pytest.fixture
def flashmla(tmp_path):
    """The recipe that `add` writes, and the shipped one."""
    source = ("--pypi", "deepinfer-flashmla==1.0.0")
    assert run_cli("-C", tmp_path, "add", "added", *source, "--no-check").code == 0
    return build_tools.load_recipe("added", tmp_path), build_tools.load_recipe(
        "flashmla", REPOSITORY
    )


def every_feature(recipe):
    return build_tools.Options(features=dict.fromkeys(recipe.features, True))


def test_flashmla_gets_the_units_and_flags_of_the_shipped_recipe(flashmla):
    added, shipped = (
        (
            {
                unit.source: (unit.archs, unit.include, sorted(unit.flags))
                for unit in build_tools.plan(recipe, every_feature(recipe)).units
            },
            recipe.library.libraries,
            recipe.toolchain,
            recipe.wheel.packages,
        )
        for recipe in flashmla
    )
    assert len(added[0]) == 35
    assert added == shipped


@pytest.mark.full
def test_flashmla_gets_the_operators_of_the_shipped_recipe(flashmla):
    added, shipped = flashmla

    def signatures(schemas):
        """Argument names and alias marks are what the shipped recipe adds."""
        return [re.sub(r"\(\w+!?\)| \w+(?=[,)])", "", schema) for schema in schemas]

    locked = build_tools.load_lock(shipped).operators
    assert signatures(build_tools.build(added).operators) == signatures(
        locked.get("+dense", locked["default"])
    )
