#include <torch/extension.h>

int factor();

PYBIND11_MODULE(_ops, m) {
  m.def("scaled", [](const at::Tensor& x) { return x * factor(); });
}
