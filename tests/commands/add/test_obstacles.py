"""The APIs that `add` reports as missing from the bridge."""

import re
import subprocess

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import build_tools
from build_tools._commands.add.live_code import live_code
from build_tools._commands.add.obstacles import find_obstacles
from build_tools._cxx.conditions import Macros

from helpers.adding import SIMPLE
from helpers.wheels import PROBES

NEEDS_ATEN = """#include <torch/extension.h>
#include "helper.h"
// at::einsum is only spoken of
#if defined(USE_ROCM) || TORCH_VERSION_MINOR < 5
#include <THC/THC.h>
#else
at::Tensor f(const at::Tensor& x, std::string name) {
  auto y = torch::zeros({1});
  puts("at::fft_fft(x)");
  name.substr(1); x.sizes().vec();
  y.erf_();
  return x.view({-1})
      .softmax(0);
}
#endif
"""
HELPER = "#ifndef HELPER\n#define HELPER\n#include <ATen/ExpandUtils.h>\nat::Generator g;\n#endif\n"


def test_apis_are_named_with_file_and_line(adding):
    files = SIMPLE | {"csrc/answer.cpp": NEEDS_ATEN, "csrc/helper.h": HELPER}
    report = adding.add(files, "--abi", "stable", "--dry-run", code=1)
    assert [(o["path"], o["line"], o["api"]) for o in report["obstacles"]] == [
        ("csrc/answer.cpp", 11, "Tensor::erf_"),
        ("csrc/answer.cpp", 13, "Tensor::softmax"),
        ("csrc/helper.h", 3, "<ATen/ExpandUtils.h>"),
        ("csrc/helper.h", 4, "at::Generator"),
    ]
    result = adding.run()
    assert (result.code, "csrc/helper.h:4: at::Generator" in result.out) == (0, True)
    assert adding.recipe.torch_requirement == f"torch=={torch.__version__.partition('+')[0]}"
    assert "# csrc/answer.cpp:11: Tensor::erf_" in adding.recipe.path.read_text()


def test_python_objects_block_both_abis(adding):
    adding.write(SIMPLE | {"csrc/answer.cpp": 'void f(py::module_& m) {\npy::class_<A>(m, "A"); }'})
    result = adding.run()
    assert (result.code, adding.recipe.library.abi) == (1, "stable")
    assert "remove them with a patch\n  csrc/answer.cpp:2: py::class_" in result.out


@pytest.mark.parametrize("name", ["probe", "cuda_probe"])
def test_nothing_that_the_bridge_compiles_is_named(name):
    code = live_code(build_tools.plan(build_tools.load_recipe(name, PROBES)))
    assert "cases.h" in code.sources
    assert find_obstacles(code) == ()


ATOMS = st.sampled_from(["ON", "OFF", "SEVEN", "0", "7L", "defined(ON)", "defined OFF", "__OPEN"])
CONDITIONS = st.recursive(
    ATOMS,
    lambda inner: st.one_of(
        inner.map("!{}".format),
        inner.map("({})".format),
        st.tuples(inner, st.sampled_from(["&&", "||", "==", ">=", "<", "+"]), inner).map(" ".join),
    ),
    max_leaves=6,
)


@given(st.lists(CONDITIONS, min_size=1, max_size=8), st.sampled_from(["-D__OPEN=3", "-U__OPEN"]))
def test_a_condition_is_judged_as_gcc_does_or_left_open(conditions, unknown):
    text = "".join(f"#if {condition}\n1\n#else\n0\n#endif\n" for condition in conditions)
    command = ["g++", "-E", "-P", "-DON", "-DSEVEN=7", unknown, "-xc++", "-"]
    said = subprocess.run(command, input=text, text=True, capture_output=True, check=True).stdout
    macros = Macros(lambda name: None if name == "__OPEN" else False)
    macros.define("ON", "1")
    macros.define("SEVEN", "7")
    for condition, truth in zip(conditions, said.split(), strict=True):
        is_plain = not re.search(r"__OPEN|\+|[=<].*[^=><]\s[=><]", condition)
        assert macros.is_true(condition) in (truth == "1", *[None] * (not is_plain))
