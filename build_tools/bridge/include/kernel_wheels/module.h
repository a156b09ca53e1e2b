// The part of pybind11 that forks use to bind their functions. `def` collects operators, and the
// wheel's loader registers them with torch's dispatcher and makes Python functions of them.
#pragma once

#include <kernel_wheels/operator.h>

KW_BEGIN(pybind11)
struct none {};
KW_END

namespace kernel_wheels {

std::string json_string(std::string_view text);
std::string json_character(char latin1);
std::string json_number(double value);

template <typename T>
std::string to_json(const std::vector<T>& values);
template <typename T>
std::string to_json(const std::optional<T>& value);

template <typename T>
std::string to_json(const T& value) {
  if constexpr (std::is_same_v<T, pybind11::none> || std::is_same_v<T, std::nullopt_t> ||
                std::is_null_pointer_v<T>) {
    return "null";
  } else if constexpr (std::is_same_v<T, bool>) {
    return value ? "true" : "false";
  } else if constexpr (std::is_same_v<T, char>) {
    return json_character(value);
  } else if constexpr (std::is_integral_v<T> && !is_character<T>) {
    return std::to_string(value);
  } else if constexpr (std::is_floating_point_v<T>) {
    return json_number(value);
  } else if constexpr (std::is_same_v<T, const char*> || std::is_same_v<T, char*>) {
    return value ? json_string(value) : "null";
  } else if constexpr (std::is_convertible_v<const T&, std::string_view>) {
    return json_string(value);
  } else {
    static_assert(always_false<T>,
                  "the bridge cannot use this type as a py::arg default or m.attr");
  }
}

template <typename T>
std::string to_json(const std::optional<T>& value) {
  return value ? to_json(*value) : "null";
}

template <typename T>
std::string to_json(const std::vector<T>& values) {
  std::string json = "[";
  for (const T& value : values) json += (json.size() > 1 ? "," : "") + to_json(value);
  return json + "]";
}

struct Module {
  std::vector<Operator> operators;
  std::vector<std::pair<std::string, std::string>> attributes;  // name and JSON value
};

}  // namespace kernel_wheels

KW_BEGIN(pybind11)

struct arg {
  explicit arg(const char* name) : name(name) {}
  arg(const arg&) = default;

  arg none(bool accepted = true) const {
    arg changed = *this;
    changed.accepts_none = accepted;
    return changed;
  }
  arg noconvert(bool exact = true) const {
    arg changed = *this;
    changed.converts = !exact;
    return changed;
  }

  template <typename T>
  arg operator=(const T& value) const {
    arg with_default = *this;
    with_default.default_json = kernel_wheels::to_json(value);
    return with_default;
  }

  std::string name;
  std::string default_json;
  bool accepts_none = true;
  bool converts = true;
};

struct kw_only {};
struct pos_only {};

// Ignored: results are always returned by value.
enum class return_value_policy { automatic, copy, move };

using gil_scoped_acquire = kernel_wheels::HoldGil;
using gil_scoped_release = kernel_wheels::ReleaseGil;

template <typename... Guard>
struct call_guard {};

template <typename... A>
struct overload_selector {
  template <typename R>
  constexpr auto operator()(R (*function)(A...)) const {
    return function;
  }
};
template <typename... A>
inline constexpr overload_selector<A...> overload_cast{};

namespace literals {
inline arg operator""_a(const char* name, size_t) { return arg(name); }
}  // namespace literals

class module_ {
 public:
  explicit module_(kernel_wheels::Module& contents) : contents_(&contents) {}

  template <typename F, typename... Extra>
  module_& def(const char* name, F function, const Extra&... extra) {
    using Guard = typename FindCallGuard<Extra...>::type;
    Definition definition{kernel_wheels::make_operator<Guard>(std::move(function))};
    constexpr size_t names = (size_t{0} + ... + std::is_same_v<Extra, arg>);
    if (names != 0 && names != definition.op.arguments.size()) {
      kernel_wheels::fail("m.def(\"", name, "\") has ", names, " py::arg for ",
                          definition.op.arguments.size(),
                          " parameters; give one for each parameter, or none");
    }
    definition.op.name = name;
    (definition.add(extra), ...);
    contents_->operators.push_back(std::move(definition.op));
    return *this;
  }

  struct Attribute {
    template <typename T>
    void operator=(const T& value) {
      contents->attributes.emplace_back(name, kernel_wheels::to_json(value));
    }
    kernel_wheels::Module* contents;
    std::string name;
  };
  Attribute attr(const char* name) { return {contents_, name}; }
  Attribute doc() { return attr("__doc__"); }

 private:
  template <typename... Extra>
  struct FindCallGuard {
    using type = kernel_wheels::Guards<>;
  };
  template <typename First, typename... Extra>
  struct FindCallGuard<First, Extra...> : FindCallGuard<Extra...> {};
  template <typename... Guard, typename... Extra>
  struct FindCallGuard<call_guard<Guard...>, Extra...> {
    using type = kernel_wheels::Guards<Guard...>;
  };

  struct Definition {
    kernel_wheels::Operator op;
    size_t named = 0;
    bool keyword_only = false;

    void add(const char* doc) { op.doc = doc; }
    void add(kw_only) { keyword_only = true; }
    void add(return_value_policy) {}
    void add(pos_only) {
      for (size_t i = 0; i < named; ++i) op.arguments[i].positional_only = true;
    }
    template <typename... Guard>
    void add(call_guard<Guard...>) {}
    void add(const arg& given) {
      kernel_wheels::Argument& argument = op.arguments[named++];
      argument.name = given.name;
      argument.default_json = given.default_json;
      argument.keyword_only = keyword_only;
      argument.converts = given.converts;
      argument.accepts_none = given.accepts_none;
    }
  };

  kernel_wheels::Module* contents_;
};

using module = module_;

KW_END

namespace py = pybind11;

KW_BEGIN(torch)
template <typename F>
F wrap_pybind_function(F function) {
  return function;
}
KW_END

namespace kernel_wheels {
bool declare_module(void (*define)(pybind11::module_&));
}

#define PYBIND11_MODULE(name, variable, ...)              \
  static void kw_define_module(::pybind11::module_&);     \
  [[maybe_unused]] static const bool kw_module_declared = \
      ::kernel_wheels::declare_module(kw_define_module);  \
  void kw_define_module([[maybe_unused]] ::pybind11::module_& variable)
