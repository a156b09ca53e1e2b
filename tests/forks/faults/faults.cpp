// Each operator should double x. Most have one planted fault, which the smoke test must name.
#include <torch/extension.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

namespace {

void double_into(const float* in, const at::Tensor& out, int64_t count) {
  for (int64_t i = 0; i < count; ++i) out.data_ptr<float>()[i] = 2 * in[i];
}

at::Tensor doubled(const at::Tensor& x) {
  const at::Tensor out = torch::empty(x.sizes(), x.options());
  double_into(x.const_data_ptr<float>(), out, x.numel());
  return out;
}

at::Tensor off_by(const at::Tensor& x, float amount) {
  const at::Tensor out = doubled(x);
  out.data_ptr<float>()[7] += amount;
  return out;
}

at::Tensor into(const at::Tensor& x, const at::Tensor& out) {
  double_into(x.const_data_ptr<float>(), out, x.numel());
  return out;
}

}  // namespace

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  const auto def = [&](const char* name, auto function) { m.def(name, function, py::arg("x")); };
  for (const char* name : {"good", "unfaked", "misfaked", "untested"}) def(name, &doubled);
  def("chatty", [](const at::Tensor& x) {
    std::printf("{\"status\": \"failed\"}\n");
    std::fflush(stdout);
    return doubled(x);
  });
  def("wrong", [](const at::Tensor& x) { return off_by(x, 1); });
  def("drifting", [](const at::Tensor& x) {
    static int calls = 0;
    return off_by(x, ++calls * 1e-5f);
  });
  def("writes_input", [](const at::Tensor& x) {
    const at::Tensor out = doubled(x);
    x.data_ptr<float>()[3] = 0;
    return out;
  });
  def("crashes", [](const at::Tensor& x) {
    std::fputs("last words \x1b[2J\n::error::planted\n", stderr);
    std::raise(SIGSEGV);
    return x;
  });
  def("exits", [](const at::Tensor&) -> at::Tensor { std::exit(0); });
  def("hangs", [](const at::Tensor&) -> at::Tensor {
    for (;;) pause();
  });
  def("ignores_offset", [](const at::Tensor& x) {
    const at::Tensor out = doubled(x);
    double_into(x.const_data_ptr<float>() - x.storage_offset(), out, x.numel());
    return out;
  });
  def("refuses_offset", [](const at::Tensor& x) {
    TORCH_CHECK(x.storage_offset() % 4 == 0, "x must be 16-byte aligned");
    return doubled(x);
  });
  def("refuses_obscurely", [](const at::Tensor& x) {
    TORCH_CHECK(x.storage_offset() % 4 == 0, "status 15");
    return doubled(x);
  });
  m.def("into_declared", &into, py::arg("x"), py::arg("out"));
  m.def("into_undeclared", &into, py::arg("x"), py::arg("out"));
  m.def(
      "reuses",
      [](const at::Tensor& x, std::optional<at::Tensor> table) {
        return std::make_tuple(doubled(x), table ? table : torch::ones({2}, x.options()));
      },
      py::arg("x"), py::arg("table") = py::none());
}

TORCH_LIBRARY(faults, m) {
  m.def("library_writes(Tensor x) -> Tensor");
  m.impl("library_writes", torch::kCPU, [](const at::Tensor& x) {
    const at::Tensor out = doubled(x);
    x.zero_();
    return out;
  });
}
