struct Celsius {
  double degrees;
};

namespace pybind11::detail {
template <>
struct type_caster<Celsius> {
  PYBIND11_TYPE_CASTER(Celsius, const_name("float"));
  bool load(handle source, bool) {
    if (!isinstance<py::float_>(source)) return false;
    value.degrees = source.cast<double>();
    return true;
  }
  static handle cast(Celsius given, return_value_policy, handle) { return PyFloat_FromDouble(given.degrees + 1); }
};
}  // namespace pybind11::detail

// The py::none makes it a Python callable, even if T fits a schema.
template <typename T>
void bind_echo(py::module_& m, const char* name) {
  m.def(name, [](T value, py::none) -> T { return value; }, "value"_a, "unused"_a = py::none());
}

template <typename... T>
py::tuple instance_checks(py::handle value) {
  return py::make_tuple(py::isinstance<T>(value)...);
}

inline std::function<int(int)> saved_callback;
inline py::object static_object;  // outlives Python

void bind_values(py::module_& m) {
  py::module_ echo = m.def_submodule("echo");
  bind_echo<bool>(echo, "bool");
  bind_echo<int8_t>(echo, "int8");
  bind_echo<uint64_t>(echo, "uint64");
  bind_echo<float>(echo, "float");
  bind_echo<char>(echo, "char");
  bind_echo<const char*>(echo, "c_string");
  bind_echo<std::string>(echo, "string");
  bind_echo<std::complex<double>>(echo, "complex");
  bind_echo<at::Tensor>(echo, "tensor");
  bind_echo<at::ScalarType>(echo, "dtype");
  bind_echo<at::Device>(echo, "device");
  bind_echo<at::Generator>(echo, "generator");
  bind_echo<std::vector<bool>>(echo, "bools");
  bind_echo<std::array<int, 2>>(echo, "array");
  bind_echo<std::set<int>>(echo, "set");
  bind_echo<std::map<std::string, std::vector<int>>>(echo, "map");
  bind_echo<std::pair<int, std::optional<std::string>>>(echo, "pair");
  bind_echo<std::variant<double, int, std::tuple<int, int>, at::Tensor, std::monostate>>(echo, "variant");
  bind_echo<Celsius>(echo, "custom");
  bind_echo<py::bytes>(echo, "bytes");
  bind_echo<py::int_>(echo, "int_");
  bind_echo<py::dict>(echo, "dict");
  bind_echo<py::sequence>(echo, "sequence");
  bind_echo<py::handle>(echo, "handle");
  echo.def("sizes", [](at::IntArrayRef sizes, py::none) { return py::cast(sizes); }, "value"_a, "unused"_a = py::none());
  echo.def("checks", instance_checks<py::str, py::bytes, py::bytearray, py::bool_, py::int_, py::float_, py::tuple, py::list, py::dict, py::set, py::none, py::function, py::iterable, py::sequence>);
  echo.def("to_str", [](py::object value) { return py::str(value); });
  echo.def("to_list", [](py::object value) { return py::list(value); });
  echo.def("to_bytes", [](py::object value) { return std::string(py::bytes(value)); });
  echo.def("to_dtype", [](py::object value) { return py::cast(value.cast<at::ScalarType>()); });

  m.def("built", [] {
    py::list items(2);
    items[0] = 1;
    items[1] = py::bytes("a\0b", 3);
    items.append(py::bytearray("xy", 2));
    items.insert(0, py::float_(1.5));
    py::tuple pair(2);
    pair[0] = items[1];
    pair[1] = "second";
    py::set seen;
    seen.add(py::bool_(true));
    py::dict all("items"_a = items, "pair"_a = pair);
    all["seen"] = seen;
    all[py::int_(3)] = py::str("{} and {x}").format(1, "x"_a = py::none());
    all["sum"] = py::int_(2) + py::int_(3) * py::object(all["pair"][py::int_(0)]);
    all["tail"] = items[py::slice(1, 3, 1)];
    all["facts"] = py::make_tuple(all.contains("seen"), py::len(items), items.empty(), py::repr(pair), py::hash(py::int_(7)), py::int_(1).equal(py::object(pair[0])));
    return all;
  });
  m.def("walk", [](const py::dict& items, const py::iterable& more) {
    std::ostringstream out;
    for (auto item : items) out << item.first << "=" << item.second.cast<int>() << " ";
    for (auto item : more) out << item;
    return out.str();
  });
  m.def("attributes", [](py::object owner) {
    owner.attr("made") = py::getattr(owner, "missing", py::int_(1));
    auto read = owner.attr("made");
    read = 2;
    py::delattr(owner, "old");
    return py::make_tuple(py::hasattr(owner, "old"), owner.attr("made"), read, owner.ref_count() > 0);
  });
  m.def("variadic", [](int first, py::args rest, int last, const py::kwargs& named) { return py::make_tuple(first, rest, last, named); }, "first"_a, "last"_a = 9);
  m.def("positions", [](py::object a, int b, int c) { return py::make_tuple(a, b, c); }, "a"_a, py::pos_only(), "b"_a = 2, py::kw_only(), "c"_a = 3);
  m.def("forward", [](py::function target, py::args rest, py::kwargs named) { return target(0, *rest, "own"_a = 1, **named); });

  m.def("apply", [](const std::function<at::Tensor(const at::Tensor&, int)>& callback, const at::Tensor& x) {
    const int64_t before = x.size(0);
    at::Tensor result = callback ? callback(x, 2) : x;
    return std::make_tuple(result, std::make_pair(before, x.size(0)));
  });
  m.def("adder", [](int amount) -> std::function<int(int)> {
    return [counter = std::make_shared<Counter>(amount)](int x) { return x + counter->value; };
  });
  m.def("save_callback", [](std::function<int(int)> callback) { saved_callback = std::move(callback); });
  m.def("call_in_thread", [](int x) {
    std::thread([&] { x = std::exchange(saved_callback, nullptr)(x); }).join();
    return x;
  }, py::call_guard<py::gil_scoped_release>());
  m.def("holds_gil", [] {
    const bool before = Py_IsInitialized() && PyGILState_Check();
    py::gil_scoped_release released;
    return std::make_pair(before, PyGILState_Check());
  });
  m.def("keep_forever", [](py::object value) { static_object = value; });
  m.def("prints", [](py::object value) { py::print("got", value, "sep"_a = "-"); });

  m.def("address", []() -> void* { return &Counter::limit; });
  m.def("read_address", [](void* address) { return address ? *static_cast<int*>(address) : -1; });
  m.def("capsule", [] { return py::capsule(new Counter(6), "counter", [](void* held) { delete static_cast<Counter*>(held); }); });
  m.def("open_capsule", [](py::capsule held) { return py::make_tuple(held.name(), held.get_pointer<Counter>()->value); });
}
