#include <torch/extension.h>

void launch_scale(float* values, int count);
void launch_nested(float* values, int count);

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("scale_", [](at::Tensor x) { launch_scale(x.data_ptr<float>(), x.numel()); });
  m.def("nested_", [](at::Tensor x) { launch_nested(x.data_ptr<float>(), x.numel()); });
}
