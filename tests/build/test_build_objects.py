"""What a build says about a fork with Python objects, and what it refuses."""

import json
import shutil

import pytest
import torch

from helpers.object_cases import RECORDED, outcomes_in
from helpers.wheels import PROBES, Wheel
from helpers.workspace import run_cli

pytestmark = pytest.mark.full


def with_block(workspace, block, before=""):
    text = f"#include <torch/extension.h>\n{before}\nPYBIND11_MODULE(x, m) {{ {block} }}\n"
    workspace.write_fork({"csrc/api.cpp": text})


def test_module_without_operators_builds_and_says_so(warm):
    with_block(warm, 'm.def("same", [](py::object x) { return x; });')
    for _ in ("compiled", "reused"):
        wheel = warm.build()
        [built] = warm.last.json["wheels"]
        assert built["operators"] == []
        assert built["python_objects"] == [{"name": "demo._C.same", "kind": "function"}]
        assert "not torch operators: demo._C.same" in warm.last.err
    assert wheel.python("import demo; print(demo.same({1}))") == "{1}"
    warm.recipe(operators={"same": {"mutates": ["x"]}})
    assert warm.run("build").refused(2, "operators.same: it is a Python function")


def test_loading_by_path_leaves_the_module_to_be_imported(warm):
    with_block(warm, 'py::class_<A>(m, "A"); m.def("one", [] { return 1; });', "struct A {};")
    warm.recipe(library={"load_by_path": ".so"})
    wheel = warm.build()
    code = f"""import sys, torch
torch.ops.load_library({str(wheel.site / "demo/_C.so")!r})
print("demo._C" in sys.modules)
from demo._C import A, one
print(A, one())"""
    assert wheel.python(code).splitlines() == ["False", "<class 'demo._C.A'> 1"]


@pytest.mark.parametrize(
    ("before", "block", "phrases"),
    [
        ("#include <pybind11/numpy.h>", 'm.def("f", py::vectorize(abs));', ["vectorize"]),
        ("#include <pybind11/stl_bind.h>", "", ["pybind11/stl_bind.h"]),
        ("struct A {}; struct B : A {};", 'py::class_<A, B>(m, "A");', ["trampoline"]),
        ("struct A {};", 'm.def("f", [](std::unique_ptr<A>) {});', ["py::smart_holder"]),
        ("", 'm.def("f", [](std::chrono::seconds) {});', ["convert std::chrono::duration"]),
        ("", 'm.def("f", [] { return py::cast(at::TensorOptions()); });', ["TensorOptions"]),
        (
            "",
            'm.attr("N") = py::module_::import("torch").attr("N").cast<int>();',
            ["placeholders for torch", "move that code into a function"],
        ),
    ],
)
def test_what_is_missing_fails_by_name(warm, before, block, phrases):
    with_block(warm, block, before)
    assert warm.run("build").refused(1, *phrases)


def test_libtorch_abi_has_the_same_objects(tmp_path):
    root = shutil.copytree(PROBES, tmp_path / "forks")
    recipe = root / "kernels/objects/kernel.toml"
    release = torch.__version__.partition("+")[0]
    text = recipe.read_text().replace('backend = "cpu"', 'backend = "cpu", abi = "libtorch"')
    recipe.write_text(text.replace('version = "1"', f'version = "1", torch = "{release}"'))
    built = run_cli("-C", root, "build", "objects", "--toolchain", "system", "--json")
    assert built.code == 0, built.err
    wheel = Wheel(root / built.json["wheels"][0]["wheel"])
    expected = json.loads(RECORDED.read_text())
    assert outcomes_in("bridged_objects", wheel.site) == expected
