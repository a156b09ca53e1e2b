struct KernelError : std::runtime_error {
  using std::runtime_error::runtime_error;
};
struct NoException {};

void throw_named(const std::string& name) {
  if (name == "registered") throw KernelError("registered");
  if (name == "translated") throw NoException();
  if (name == "value") throw py::value_error("value");
  if (name == "key") throw py::key_error("key");
  if (name == "type") throw py::type_error("type");
  if (name == "stop") throw py::stop_iteration();
  if (name == "range") throw std::out_of_range("range");
  if (name == "argument") throw std::invalid_argument("argument");
  if (name == "overflow") throw std::overflow_error("overflow");
  if (name == "unknown") throw 5;
  if (name == "import") py::module_::import("no_such_module");
  if (name == "cast") py::str("text").cast<int>();
  if (name == "set") {
    PyErr_SetString(PyExc_TimeoutError, "set");
    throw py::error_already_set();
  }
  TORCH_CHECK(name != "check", "check");
}

void bind_errors(py::module_& m) {
  py::register_local_exception<KernelError>(m, "KernelError", PyExc_ArithmeticError);
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(thrown);
    } catch (const NoException&) {
      py::set_error(PyExc_LookupError, "translated");
    }
  });
  m.def("operator_throws", throw_named);
  m.def("function_throws", [](py::str name) { throw_named(name); });
  m.def("catches", [](py::function callback) -> py::object {
    try {
      return callback();
    } catch (py::error_already_set& error) {
      if (!error.matches(PyExc_KeyError)) throw;
      return py::make_tuple(error.type(), error.value().attr("args"), std::string(error.what()).substr(0, 8));
    }
  });
}
