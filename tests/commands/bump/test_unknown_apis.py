"""The APIs that `bump` reports as unknown to the bridge, without a compiler."""

import pytest

import build_tools
from build_tools._commands.add.live_code import live_code
from build_tools._commands.bump.checks.apis import unknown_apis

from helpers.wheels import PROBES
from helpers.workspace import FORK

CODE = """#include <torch/extension.h>
#include <ATen/native/TensorIterator.h>
// at::TensorIteratorConfig is only spoken of
#define IS(x, __type) ((x).dtype() == torch::__type)
#if defined(USE_ROCM) || TORCH_VERSION_MINOR < 5
#include <THC/THC.h>
#else
struct F : torch::autograd::Function<F> {};
#include <ATen/ops/special_zeta.h>
void f(const at::Tensor& x) {
  puts("at::TensorIterator");
  at::native::gpu_kernel(at::special_zeta(x, x));
}
#endif
"""


def test_apis_are_named_with_file_and_line(workspace):
    workspace.write_fork(FORK | {"csrc/answer.cpp": CODE})
    workspace.recipe()
    code = live_code(build_tools.plan(build_tools.load_recipe("demo", workspace.root)))
    assert list(map(str, unknown_apis(code))) == [
        "csrc/answer.cpp:2: <ATen/native/TensorIterator.h>",
        "csrc/answer.cpp:8: torch::autograd::Function",
        "csrc/answer.cpp:12: at::native::gpu_kernel",
    ]


@pytest.mark.parametrize("name", ["probe", "cuda_probe"])
def test_nothing_that_the_bridge_compiles_is_named(name):
    code = live_code(build_tools.plan(build_tools.load_recipe(name, PROBES)))
    assert "cases.h" in code.sources
    assert unknown_apis(code) == ()
