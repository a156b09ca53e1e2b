// py::module_ and PYBIND11_MODULE. `def` makes an operator of each function that a schema can
// describe: the wheel's loader registers it with torch's dispatcher. Any other function becomes a
// plain Python callable, and only then does the library need src/objects/.
#pragma once

#include <kernel_wheels/json.h>
#include <kernel_wheels/objects/buffer.h>
#include <kernel_wheels/objects/class.h>

namespace kernel_wheels {

// `scope` is null in a library without Python objects, which has only one module.
void add_operator(PyObject* scope, Operator op);
void add_attribute(PyObject* scope, const char* name, std::string json);

// Whether an operator can honour this argument of `def`.
template <typename Extra>
inline constexpr bool suits_operator = true;
template <typename T>
inline constexpr bool suits_operator<pybind11::arg_v<T>> = is_json_default<T>;
template <size_t Nurse, size_t Patient>
inline constexpr bool suits_operator<pybind11::keep_alive<Nurse, Patient>> = false;
template <>
inline constexpr bool suits_operator<pybind11::is_operator> = false;

struct OperatorDefinition {
  void add(const char* doc) { op.doc = doc; }
  void add(pybind11::kw_only) { keyword_only = true; }
  void add(pybind11::return_value_policy) {}  // an operator returns values
  void add(pybind11::pos_only) {
    for (size_t i = 0; i < named; ++i) op.arguments[i].positional_only = true;
  }
  template <typename... Guard>
  void add(pybind11::call_guard<Guard...>) {}
  void add(const pybind11::arg& given) {
    Argument& argument = op.arguments[named++];
    argument.name = given.name;
    argument.keyword_only = keyword_only;
    argument.converts = given.converts;
    argument.accepts_none = given.accepts_none;
  }
  template <typename T>
  void add(const pybind11::arg_v<T>& given) {
    op.arguments[named].default_json = to_json(given.value);
    add(static_cast<const pybind11::arg&>(given));
  }

  Operator op;
  size_t named = 0;
  bool keyword_only = false;
};

}  // namespace kernel_wheels

KW_BEGIN(pybind11)

namespace detail {

class module_attribute : public accessor {
 public:
  using accessor::accessor;
  module_attribute(const module_attribute&) = default;

  void operator=(const module_attribute& value) && { set(value); }
  template <typename T>
  void operator=(T&& value) && {
    if constexpr (kernel_wheels::is_json<std::decay_t<T>>) {
      kernel_wheels::add_attribute(owner_.ptr(), name_, kernel_wheels::to_json(value));
    } else {
      set(to_object(std::forward<T>(value)));
    }
  }
  template <typename T>
  void operator=(T&& value) & {
    accessor::operator=(std::forward<T>(value));
  }
};

template <typename T>
T cast_or_type_error(handle value, const char* message) {
  make_caster<T> caster;
  if (!load_as<T>(caster, value, true)) throw type_error(message);
  return cast_op<T>(caster);
}

}  // namespace detail

class module_ : public object {
  KW_BUILTIN(module_, object, module_)
  module_() = default;

  template <typename F, typename... Extra>
  module_& def(const char* name, F function, const Extra&... extra) {
    if constexpr (std::is_member_function_pointer_v<F>) {
      return def(name, detail::unbound<void>(function), extra...);
    } else if constexpr (kernel_wheels::SignatureOf<F>::fits_schema &&
                         (kernel_wheels::suits_operator<Extra> && ...)) {
      def_operator(name, std::move(function), extra...);
    } else {
      detail::define(*this, name, false, std::move(function), extra...);
    }
    return *this;
  }

  using object::attr;
  detail::module_attribute attr(const char* name) const { return {*this, name}; }
  detail::module_attribute doc() const { return attr("__doc__"); }

  module_ def_submodule(const char* name, const char* doc = nullptr);
  void add_object(const char* name, handle value, bool overwrite = false);
  static module_ import(const char* name);

 private:
  template <typename F, typename... Extra>
  void def_operator(const char* name, F function, const Extra&... extra) {
    using Guard = typename detail::find_guard<Extra...>::type;
    kernel_wheels::OperatorDefinition made{
        kernel_wheels::make_operator<Guard>(std::move(function))};
    constexpr size_t names = (size_t{0} + ... + std::is_base_of_v<arg, Extra>);
    if (names != 0 && names != made.op.arguments.size()) {
      kernel_wheels::fail("m.def(\"", name, "\") has ", names, " py::arg for ",
                          made.op.arguments.size(),
                          " parameters; give one for each parameter, or none");
    }
    made.op.name = name;
    (made.add(extra), ...);
    kernel_wheels::add_operator(m_ptr, std::move(made.op));
  }
};

using module = module_;

KW_END

namespace py = pybind11;

KW_BEGIN(torch)
template <typename F>
F wrap_pybind_function(F function) {
  return function;
}

namespace python::detail {
template <typename Object>
c10::ScalarType py_object_to_dtype(const Object& dtype) {
  return pybind11::detail::cast_or_type_error<c10::ScalarType>(dtype, "Expected dtype");
}
template <typename Object>
c10::Device py_object_to_device(const Object& device) {
  return pybind11::detail::cast_or_type_error<c10::Device>(device, "Expected device");
}
}  // namespace python::detail
KW_END

namespace kernel_wheels {
bool declare_module(void (*define)(pybind11::module_&));
}

#define PYBIND11_MODULE(name, variable, ...)              \
  static void kw_define_module(::pybind11::module_&);     \
  [[maybe_unused]] static const bool kw_module_declared = \
      ::kernel_wheels::declare_module(kw_define_module);  \
  void kw_define_module([[maybe_unused]] ::pybind11::module_& variable)
