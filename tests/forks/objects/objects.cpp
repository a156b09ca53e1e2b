// Built twice, with the bridge and with pybind11. tests/helpers/object_cases.py calls both.
#include <pybind11/complex.h>
#include <pybind11/functional.h>
#include <pybind11/numpy.h>
#include <pybind11/operators.h>
#include <pybind11/stl.h>
#include <torch/extension.h>

#include <thread>

using namespace pybind11::literals;
namespace py = pybind11;

#include "arrays.inc"
#include "classes.inc"
#include "errors.inc"
#include "values.inc"

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.doc() = "Python objects";
  bind_arrays(m);
  bind_classes(m);
  bind_enums(m);
  bind_errors(m);
  bind_values(m);

  m.def("plain", [](const at::Tensor& x, int n) { return x * n; }, "x"_a, "n"_a = 2);
  m.attr("plain_again") = m.attr("plain");
  m.def("with_defaults", [](std::tuple<int, int> pair, at::ScalarType dtype) { return at::full({2}, std::get<1>(pair), at::dtype(dtype)); },
        "pair"_a = std::make_tuple(1, 7), "dtype"_a = at::kHalf);
  m.def("mixed", [](double) { return "double"; });
  m.def("mixed", [](int64_t) { return std::string("int"); });
  m.def("mixed", [](const py::dict&) { return "dict"; });
  m.def("mixed", [](const at::Tensor& x, int n) { return x + n; }, "x"_a, "n"_a = 3);

  py::module_ inner = m.def_submodule("inner", "A submodule");
  inner.def("negated", [](const at::Tensor& x) { return -x; });
  inner.def("keys", [](const py::dict& items) { return py::list(items); });
  inner.attr("DEPTH") = 1;
  inner.def_submodule("innermost").attr("negated") = inner.attr("negated");

  m.def("scaled", [](const at::Tensor& x, std::variant<int, double> by) { return std::visit([&](auto n) { return x * n; }, by); }, "x"_a, "by"_a);
  if (std::getenv("OBJECTS_EXTRA")) py::class_<Unbound>(m, "Extra");

  // The build runs this block too, without torch.
  m.attr("LIMIT") = 5;
  m.attr("DOUBLE_LIMIT") = 2 * m.attr("LIMIT").cast<int>();
  m.attr("SHAPE") = py::make_tuple(1, "a");
  m.attr("DTYPE") = at::kBFloat16;
  m.attr("PI") = py::module_::import("math").attr("pi");
  m.attr("Linear") = py::module_::import("torch").attr("nn").attr("Linear");
}
