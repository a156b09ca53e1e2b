// As a header does that names these types without including torch.
namespace at {
class Tensor;
}
namespace c10 {
class Scalar;
}

#include <ATen/AccumulateType.h>
#include <ATen/CPUGeneratorImpl.h>
#include <ATen/Dispatch_v2.h>
#include <ATen/OpMathType.h>
#include <ATen/Parallel.h>
#include <ATen/ceil_div.h>
#include <ATen/native/CanUse32BitIndexMath.h>
#include <c10/util/MaybeOwned.h>  // included and not used
#include <c10/util/accumulate.h>
#include <c10/util/strides.h>
#include <pybind11/stl.h>
#include <torch/nn/functional.h>
#include <unistd.h>

#include "cases.h"
#include "generated.inc"
#include "library.inc"
#include "operators.h"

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

int64_t count = 0;

// Loses counts unless the GIL keeps other threads out.
void count_slowly() {
  const int64_t before = count;
  usleep(200);
  count = before + 1;
}

// True if two threads were ever in here at once.
bool meet() {
  static std::atomic<int> inside{0};
  static std::atomic<bool> met{false};
  if (++inside > 1) met = true;
  for (int i = 0; i < 2000 && !met; ++i) usleep(5000);
  --inside;
  return met;
}

Tensor& kept() {
  static Tensor& tensor = *new Tensor;
  return tensor;
}

// Autograd cannot see what this computes, as with any kernel.
Tensor raw_double(const Tensor& x) {
  const Tensor input = x.contiguous(), out = torch::empty(x.sizes(), x.options());
  for (int64_t i = 0; i < x.numel(); ++i) out.data_ptr<float>()[i] = 2 * input.data_ptr<float>()[i];
  return out;
}

}  // namespace

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  using namespace pybind11::literals;
  m.doc() = "A \"probe\"\n";
  m.attr("ANSWER") = 42;
  m.attr("NAME") = "prôbe";
  m.attr("LETTER") = 'k';
  m.attr("LARGE") = ~uint64_t{0};
  m.attr("FROM_ENVIRONMENT") = std::getenv("PROBE_SETTING");
  if (std::getenv("PROBE_EXTRA")) m.def("extra", [] {});
  define_cases(m, tensors, texts);
  define_generated(m);
  m.def("call_operator", &call_operator);

  m.def("echo_int", &echo<int>, "Returns its argument.");
  m.def("echo_int64", &echo<int64_t>);
  m.def("echo_uint32", &echo<uint32_t>);
  m.def("echo_int8", &echo<int8_t>);
  m.def("echo_uint8", &echo<uint8_t>);
  m.def("echo_int16", &echo<int16_t>);
  m.def("echo_uint16", &echo<uint16_t>);
  m.def("echo_sizes", &echo<std::vector<size_t>>);
  m.def("echo_optional_size", &echo<std::optional<size_t>>);
  m.def("echo_int_array_ref", &echo<at::IntArrayRef>);
  m.def("echo_dtypes", &echo<std::vector<at::ScalarType>>);
  m.def("echo_memory_format", &echo<at::MemoryFormat>);
  m.def("echo_exact_float", &echo<double>, py::arg("x").noconvert());
  m.def("echo_optional_not_none", &echo<std::optional<bool>>, py::arg("x").none(false));
  m.def("echo_string_pair", [](std::pair<std::string, std::string> p) { return p; });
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
  m.def("name", [](int a, double b) { return a + b; }, py::arg("in"), py::arg("größe") = 0.5);
  m.def("lambda", [](int a, int b) { return a - b; }, py::arg("a"), py::pos_only(), py::arg("b"));
  m.def("odd_defaults", [](double a, int b, std::string c, uint64_t d) { return words(a, b, c, d); },
        py::arg("a") = INFINITY, py::arg("b"), py::arg("c") = "prôbe", py::arg("d") = ~uint64_t{0});
  m.def("scaled_by_setting", [](Tensor x, int factor) { return x * factor; }, py::arg("x"),
        py::arg("factor") = std::getenv("PROBE_SETTING") ? 5 : 1);
  m.def("product_with_kept", [](Tensor x) { return x.mm(kept()); });
  m.def("count_slowly", &count_slowly);
  m.def("count", [] { return count; });
  m.def("meet", &meet, py::call_guard<py::gil_scoped_release>());
  m.def("count_with_gil_again", [] {
    py::gil_scoped_release release;
    py::gil_scoped_acquire acquire;
    count_slowly();
  });
  m.def("keep", [](Tensor x) { return words((kept() = x).scalar_type()); });
  m.def("keep_last", [](std::vector<Tensor> all) { kept() = all.back(); });
  m.def("drop_in_a_thread", [] {
    py::gil_scoped_release release;
    std::thread([] { kept().reset(); }).join();
  });
  m.def("kept", [] { return std::make_tuple(kept(), words(kept().scalar_type(), kept().sizes())); });
  m.def("aten_square", [](Tensor x) { return x * x; }, py::arg("x"));
  m.def("aten_square_without_fake", [](Tensor x) { return x * x; });
  m.def("aten_add_into", [](Tensor out, Tensor x) { out.add_(x); });
  m.def("random", [](std::optional<at::Generator> generator) { return at::rand({3}, generator); });
  m.def("clamp_in_a_thread", [](Tensor x, bool takes_gil) {
    std::string outcome;
    py::gil_scoped_release release;
    std::thread([&] {
      std::optional<py::gil_scoped_acquire> gil;
      if (takes_gil) gil.emplace();
      try {
        outcome = words(x.clamp_max(2).sum().item<double>());
      } catch (const c10::Error& error) {
        outcome = error.what();
      }
    }).join();
    return outcome;
  });
  m.def("printed", [](Tensor x) { return words(x); });
  m.def("raw_double", &raw_double, py::arg("x"));
  m.def("undeclared_write", [](Tensor x) { x.data_ptr<float>()[0] = 7; });
  m.def("scaled_by_kind", [](Tensor x, double) { return x * 2; });
  m.def("scaled_by_kind", [](Tensor x, int64_t) { return x * 3; });
  m.def("several", &several, "x"_a, "cache"_a = py::none());
  m.def("defaults", &defaults, py::arg("count") = -3, py::arg("scale") = 1, py::arg("flag") = true,
        py::arg("mode") = "a \"b\", c)", py::arg("bias") = std::nullopt,
        py::arg("dims") = std::vector<int64_t>{1, 2}, py::kw_only(), py::arg("late") = 1e-7);
}
