#include <ATen/AccumulateType.h>
#include <ATen/Dispatch_v2.h>
#include <ATen/OpMathType.h>
#include <ATen/Parallel.h>
#include <ATen/ceil_div.h>
#include <pybind11/stl.h>

#include "cases.h"
#include "library.inc"

namespace {

const TensorCases tensors = {
#include "tensors.inc"
};

const TextCases texts = {
#include "texts.inc"
};

template <typename T>
T echo(T value) {
  return value;
}

int64_t twice(int64_t value) { return 2 * value; }
std::string twice(const std::string& value) { return value + value; }

std::tuple<Tensor, std::optional<Tensor>, int64_t> several(const Tensor& x,
                                                           std::optional<Tensor>& cache) {
  if (!cache) cache = torch::ones({1});
  return {x.t(), cache, x.dim()};
}

std::string defaults(int count, float scale, bool flag, const std::string& mode,
                     c10::optional<const Tensor>& bias, std::vector<int64_t> dims, double late) {
  return words(count, scale, flag, mode, bias.has_value(), dims, late);
}

}  // namespace

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  using namespace pybind11::literals;
  m.doc() = "A \"probe\"\n";
  m.attr("ANSWER") = 42;
  m.attr("NAME") = "prôbe";
  define_cases(m, tensors, texts);

  m.def("echo_int", &echo<int>, "Returns its argument.");
  m.def("echo_int64", &echo<int64_t>);
  m.def("echo_uint32", &echo<uint32_t>);
  m.def("echo_size", &echo<size_t>);
  m.def("echo_float", &echo<float>);
  m.def("echo_double", echo<double>);
  m.def("echo_bool", &echo<bool>);
  m.def("echo_string", &echo<std::string>);
  m.def("echo_tensor", &echo<Tensor>);
  m.def("echo_device", &echo<c10::Device>);
  m.def("echo_dtype", [](at::ScalarType type) { return at::empty({0}, type); });
  m.def("echo_optional_int", &echo<std::optional<int>>);
  m.def("echo_ints", &echo<std::vector<int>>);
  m.def("echo_floats", &echo<std::vector<double>>);
  m.def("echo_bools", &echo<std::vector<bool>>);
  m.def("echo_strings", &echo<std::vector<std::string>>);
  m.def("echo_tensors", &echo<std::vector<Tensor>>);
  m.def("echo_optional_tensors", &echo<std::vector<std::optional<Tensor>>>);
  m.def("echo_shape", [](at::IntArrayRef shape) { return shape.vec(); });
  m.def("echo_array", &echo<std::array<int, 2>>);
  m.def("echo_tuple", [](std::tuple<int, int, int> t, std::pair<float, float> p) {
    return std::make_tuple(std::get<2>(t), p.first);
  });
  m.def("dtype_of", [](const Tensor& x) { return x.scalar_type(); });
  m.def("described", [](const Tensor& x) { return std::make_tuple(x.dim(), x.scalar_type()); });
  m.def("wrapped", torch::wrap_pybind_function(echo<int>), py::arg("n").none(false),
        py::return_value_policy::move);
  m.def("shape_of_last", [](const Tensor& x) {
    static Tensor& last = *new Tensor(x);
    const std::string shape = words(last.sizes(), last.strides());
    if (x.numel() > 0) last = x;
    return shape;
  });
  m.def("length", [](std::string_view text) { return text.size(); });
  m.def("pair", [offset = 5](int a) { return std::make_pair(a + offset, 0.5); });
  m.def("nothing", [] {}, py::call_guard<py::gil_scoped_release>());
  m.def("warn", [] { TORCH_WARN("careful ", 1); });
  m.def("mixed", [](const Tensor& x, int count, float scale) { return count * scale; });
  m.def("twice", py::overload_cast<int64_t>(&twice));
  m.def("twice", py::overload_cast<const std::string&>(&twice));
  m.def("several", &several, "x"_a, "cache"_a = py::none());
  m.def("defaults", &defaults, py::arg("count") = -3, py::arg("scale") = 1, py::arg("flag") = true,
        py::arg("mode") = "a \"b\", c)", py::arg("bias") = std::nullopt,
        py::arg("dims") = std::vector<int64_t>{1, 2}, py::kw_only(), py::arg("late") = 1e-7);
}
