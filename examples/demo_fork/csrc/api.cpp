// Ordinary torch and pybind code: nothing here knows of kernel-wheels.
#include <torch/extension.h>

#include "ops.h"

#ifdef DEMO_WITH_CUDA
#define ON_DEVICE_OF(tensor, name) ((tensor).is_cuda() ? name##_cuda : name##_cpu)
#else
#define ON_DEVICE_OF(tensor, name) name##_cpu
#endif

static void check_device(const at::Tensor& tensor) {
#ifdef DEMO_WITH_CUDA
  if (tensor.is_cuda()) return;
#endif
  TORCH_CHECK(tensor.is_cpu(), "this build has no kernels for ", tensor.device());
}

static void check_alike(const at::Tensor& other, const char* name, const at::Tensor& x,
                        at::IntArrayRef shape) {
  TORCH_CHECK(other.sizes() == shape, name, " must have shape ", shape, ", not ", other.sizes());
  TORCH_CHECK(other.dtype() == x.dtype(), name, " must have x's dtype, ", x.scalar_type());
  TORCH_CHECK(other.device() == x.device(), name, " must be on x's device, ", x.device());
}

static at::Tensor rms_norm(const at::Tensor& x, std::optional<at::Tensor> weight, float eps) {
  check_device(x);
  TORCH_CHECK(x.dim() >= 1, "x must have at least one dimension");
  if (weight) {
    check_alike(*weight, "weight", x, {x.size(-1)});
    weight = weight->contiguous();
  }
  at::Tensor out = torch::empty(x.sizes(), x.options());
  if (x.numel() > 0) {
    ON_DEVICE_OF(x, rms_norm)(x.contiguous().view({-1, x.size(-1)}), weight, eps, out);
  }
  return out;
}

static void add_scaled_(at::Tensor y, const at::Tensor& x, float alpha) {
  check_device(x);
  check_alike(y, "y", x, x.sizes());
  TORCH_CHECK(y.is_contiguous(), "y must be contiguous");
  if (x.numel() > 0) ON_DEVICE_OF(x, add_scaled)(y, x.contiguous(), alpha);
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("rms_norm", &rms_norm, "Scale each row of x to a root mean square of one.", py::arg("x"),
        py::arg("weight") = py::none(), py::arg("eps") = 1e-6);
  m.def("add_scaled_", &add_scaled_, "y += alpha * x", py::arg("y"), py::arg("x"),
        py::arg("alpha") = 1.0);
}
