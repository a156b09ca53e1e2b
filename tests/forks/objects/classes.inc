// Says what was made, copied and destroyed, and in which order.
inline std::vector<std::string> events;

struct Counter {
  explicit Counter(int value = 0) : value(value) { note("made"); }
  Counter(const Counter& other) : value(other.value) { note("copied"); }
  Counter(Counter&& other) : value(other.value) { note("moved"); }
  Counter& operator=(const Counter&) = default;
  ~Counter() { note("destroyed"); }
  void note(const char* what) const { events.push_back(what + std::to_string(value)); }

  int add(int amount) noexcept { return value += amount; }
  int read() const { return value; }
  int read() { return -value; }
  Counter operator+(const Counter& other) const { return Counter(value + other.value); }
  Counter& operator*=(int factor) { return value *= factor, *this; }
  bool operator==(const Counter& other) const { return value == other.value; }
  friend int operator-(int left, const Counter& right) { return left - right.value; }

  int value;
  static inline int limit = 10;
};

struct Box {
  Counter first{1};
  std::vector<Counter*> kept;
  std::vector<int> numbers{4, 5, 6};
  at::Tensor tensor;
};

struct Shape : std::enable_shared_from_this<Shape> {
  virtual ~Shape() { events.push_back("shape destroyed"); }
  virtual int sides() const = 0;
};
struct Named {
  virtual ~Named() = default;
  std::string name = "unnamed";
};
struct Square : Named, Shape {  // Shape is not at the object's own address
  int sides() const override { return 4; }
};
struct Unlisted : Shape {
  int sides() const override { return 3; }
};
inline std::shared_ptr<Shape> stored;

struct Point {
  int x, y;
};
struct Unique {
  std::unique_ptr<int> value;
};
struct Forever {
  ~Forever() { events.push_back("forever destroyed"); }
};
struct Unbound {};

void bind_classes(py::module_& m) {
  m.def("events", [] { return std::exchange(events, {}); });

  py::class_<Counter>(m, "Counter", "Counts")
      .def(py::init<int>(), "value"_a = 0)
      .def(py::init([](const std::string& text) { return new Counter(std::stoi(text)); }))
      .def(py::init([](int a, int b) { return std::make_unique<Counter>(a * b); }), py::call_guard<py::gil_scoped_release>())
      .def("add", &Counter::add, py::kw_only(), "amount"_a = 1)
      .def("read", py::overload_cast<>(&Counter::read, py::const_))
      .def("itself", [](Counter& self) -> Counter& { return self; })
      .def_static("parse", [](const std::string& text) { return Counter(std::stoi(text)); })
      .def_readwrite("value", &Counter::value)
      .def_property("twice", [](const Counter& self) { return 2 * self.value; }, [](Counter& self, int value) { self.value = value / 2; }, "Doubled")
      .def_readwrite_static("limit", &Counter::limit)
      .def_property_readonly_static("kind", [](py::object type) { return type.attr("__name__"); })
      .def("__repr__", [](const Counter& self) { return "Counter(" + std::to_string(self.value) + ")"; })
      .def("__len__", [](const Counter& self) { return self.value; })
      .def("__lt__", [](const Counter& a, const Counter& b) { return a.value < b.value; }, py::is_operator())
      .def(py::self + py::self)
      .def(py::self == py::self)
      .def(py::self *= int())
      .def(int() - py::self)
      .def(py::pickle([](const Counter& self) { return py::make_tuple(self.value); },
                      [](py::tuple state) { return new Counter(state[0].cast<int>()); }));
  py::implicitly_convertible<int, Counter>();
  m.def("limit", [] { return Counter::limit; });
  m.def("by_value", [](Counter counter) { return counter.add(1); });
  m.def("by_reference", [](Counter& counter) { return counter.add(1); });
  m.def("by_pointer", [](Counter* counter) { return counter ? counter->value : -1; }, "counter"_a = nullptr);
  m.def("not_none", [](Counter* counter) { return counter->value; }, py::arg("counter").none(false).noconvert());
  m.def("new_pointer", [](int value) { return value ? new Counter(value) : nullptr; });
  m.def("new_unique", [] { return std::make_unique<Counter>(8); });
  m.def("counters", [] { return std::vector<Counter>(2); });
  m.def("tie", [](py::object, Counter*) {}, py::keep_alive<1, 2>());
  m.def("is_counter", [](py::handle value) { return py::make_tuple(py::isinstance<Counter>(value), py::type::of(value).is(py::type::of<Counter>())); });
  m.def("through_cast", [](py::object value) { return py::cast(&value.cast<Counter&>()); });

  using Policy = py::return_value_policy;
  const auto first = [](Box& self) -> Counter& { return self.first; };
  py::class_<Box> box(m, "Box", py::dynamic_attr());
  box.def(py::init<>())
      .def_readonly("first", &Box::first)
      .def_readwrite("tensor", &Box::tensor)
      .def("automatic", first)
      .def("moved", first, Policy::move)
      .def("reference", first, Policy::reference)
      .def("internal", first, Policy::reference_internal)
      .def("keep", [](Box& self, Counter* counter) { self.kept.push_back(counter); }, py::keep_alive<1, 2>())
      .def("kept", [](Box& self) { return self.kept; }, Policy::reference)
      .def("__iter__", [](Box& self) { return py::make_iterator(self.numbers.begin(), self.numbers.end()); }, py::keep_alive<0, 1>());
  py::class_<Point>(box, "Point", py::is_final(), py::module_local()).def(py::init<int, int>()).def_readonly("y", &Point::y);

  py::class_<Shape, std::shared_ptr<Shape>>(m, "Shape").def("sides", &Shape::sides);
  py::class_<Named, std::shared_ptr<Named>>(m, "Named").def(py::init<>()).def_readwrite("name", &Named::name);
  py::class_<Square, Named, Shape, std::shared_ptr<Square>>(m, "Square").def(py::init<>());
  m.def("make_shape", [](bool is_square) -> std::shared_ptr<Shape> {
    if (is_square) return std::make_shared<Square>();
    return std::make_shared<Unlisted>();
  });
  m.def("store", [](std::shared_ptr<Shape> shape) { return (stored = std::move(shape)) ? stored->sides() : 0; });
  m.def("stored", [] { return stored; });
  m.def("stored_pointer", [] { return stored.get(); });
  m.def("stored_owners", [] { return stored.use_count(); });

  py::class_<Unique>(m, "Unique").def(py::init([] { return Unique{std::make_unique<int>(3)}; })).def("get", [](Unique& self) { return *self.value; });
  m.def("copy_unique", []() -> Unique& { static Unique one; return one; });
  py::class_<Forever, std::unique_ptr<Forever, py::nodelete>>(m, "Forever").def(py::init<>());
  m.def("unbound", [] { return Unbound(); });
  m.def("takes_unbound", [](const Unbound&) {});
}

enum class Mode : uint8_t { Fast = 1, Exact = 200 };
enum Flag { None = 0, Read = 1, Write = 2, Negative = -4 };

void bind_enums(py::module_& m) {
  py::enum_<Mode>(m, "Mode").value("Fast", Mode::Fast).value("Exact", Mode::Exact, "Slow");
  py::enum_<Flag>(m, "Flag", py::arithmetic()).value("Read", Read).value("Write", Write).value("Negative", Negative).export_values();
  m.def("other_mode", [](Mode mode) { return mode == Mode::Fast ? Mode::Exact : Mode::Fast; }, "mode"_a = Mode::Fast);
}
