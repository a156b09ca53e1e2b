// Uses what only real ATen has.
#include <torch/extension.h>

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

struct Square : torch::autograd::Function<Square> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& x) {
    context->save_for_backward({x});
    return x.pow(2);
  }
  static variable_list backward(AutogradContext* context, variable_list gradients) {
    return {2 * context->get_saved_variables()[0] * gradients[0]};
  }
};

TORCH_LIBRARY(tied, m) {
  m.def("squared(Tensor x) -> Tensor", [](const at::Tensor& x) { return Square::apply(x); });
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("soft", [](const at::Tensor& x, int dim) { return x.softmax(dim); }, py::arg("x"), py::arg("dim"));
  // Our stream and our libstdc++, written to by torch's.
  m.def("described", [](const at::Tensor& x) { return c10::str(x.sizes(), " ", x.device(), " ", 1.5); });
}
