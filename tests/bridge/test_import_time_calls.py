"""What happens as the library loads, which the build must detect."""

SOURCE = """
#include <torch/extension.h>
static const at::Tensor table = torch::ones({3}) * 2;
static const std::vector<std::string> names = {"first", "second"};
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.attr("THREADS") = at::get_num_threads();
  for (const auto& name : names) m.def(name.c_str(), [sum = table.sum()] { return sum; });
}
TORCH_LIBRARY(demo, m) { m.def("same", [](at::Tensor x) { return x; }); }
"""


def test_static_tensor_and_torch_calls_in_the_module_block(warm):
    warm.write_fork({"csrc/api.cpp": SOURCE})
    code = "import torch; torch.set_num_threads(3); import demo; print(demo.THREADS, demo.second())"
    assert warm.build().python(code, forked=False) == "3 tensor(6.)"


def test_fake_that_torch_would_refuse_fails_the_build(warm):
    warm.write_fork({"csrc/api.cpp": SOURCE})
    warm.write({"kernels/demo/fakes.py": "def same(_0):\n    return _0\n"})
    warm.run("build").refused(2, "no fake for same", "without a dispatch key")
