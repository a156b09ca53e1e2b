// Functions that do almost nothing, so that a call's own cost is what shows. Given a tensor on a
// GPU, each launches one empty kernel.
#include <torch/extension.h>

#ifdef WITH_CUDA
void launch_on(at::Device device);
#endif

namespace {

using at::Tensor;

const Tensor& touch(const Tensor& x) {
#ifdef WITH_CUDA
  if (x.is_cuda()) launch_on(x.device());
#endif
  return x;
}

void scale_(const Tensor& x, float factor, bool is_negated) {
  TORCH_CHECK(x.is_contiguous() && x.scalar_type() == at::kFloat, "x must be dense float32");
  if (touch(x).is_cpu()) *x.data_ptr<float>() *= is_negated ? -factor : factor;
}

// The signature and checks of a typical attention kernel.
int64_t attend(const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& lengths,
               const Tensor& out, const std::optional<Tensor>& bias,
               const std::optional<Tensor>& table, double scale, int window, bool is_causal) {
  int64_t sum = bias.has_value() + table.has_value() + window + is_causal + (scale > 0);
  for (const Tensor* x : {&q, &k, &v, &lengths, &out}) {
    TORCH_CHECK(x->device() == q.device() && x->dtype() == q.dtype(), "unlike tensors");
    TORCH_CHECK(x->dim() == 2 && x->stride(-1) == 1 && x->data_ptr(), "not a matrix of rows");
    sum += x->size(0) * x->stride(0) + x->size(1);
  }
  touch(q);
  return sum;
}

Tensor allocate(at::IntArrayRef shape, at::ScalarType dtype, at::Device device) {
  return touch(at::empty(shape, at::TensorOptions().dtype(dtype).device(device)));
}

}  // namespace

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("nothing", [] {});
  m.def("add", [](int64_t a, int64_t b) { return a + b; });
  m.def("numel", [](const Tensor& x) { return touch(x).numel(); });
  m.def("same", [](const Tensor& x) { return touch(x); });
  m.def("scale_", &scale_, py::arg("x"), py::arg("factor") = 1.0, py::arg("is_negated") = false);
  m.def("attend", &attend);
  m.def("count",
        [](const std::vector<Tensor>& all) { return touch(all.at(0)).dim() + all.size(); });
  m.def("named",
        [](const Tensor& x, const std::string& mode) { return touch(x).dim() + mode.size(); });
  m.def("pick", [](const Tensor& x, const Tensor&) { return touch(x).dim(); });
  m.def("pick", [](const Tensor& x, int64_t) { return touch(x).dim() + 1; });
  m.def("pick", [](const Tensor& x, double) { return touch(x).dim() + 2; });
  m.def("has_dtype", [](const Tensor& x, at::ScalarType t) { return touch(x).scalar_type() == t; });
  m.def("is_on", [](const Tensor& x, at::Device device) { return touch(x).device() == device; });
  m.def("dtype_of", [](const Tensor& x) { return touch(x).scalar_type(); });
  m.def("device_of", [](const Tensor& x) { return touch(x).device(); });
  m.def("allocate", &allocate);
  m.def("like", [](const Tensor& x) { return at::empty_like(touch(x)); });
  m.def("pair", [](const Tensor& x) {
    return std::make_tuple(torch::empty_like(touch(x)), torch::empty({1}, x.options()));
  });
  m.def("flat", [](const Tensor& x) { return touch(x).view({-1}); });
  m.def("transposed", [](const Tensor& x) { return touch(x).transpose(0, 1); });
}
