// py::class_ and py::enum_.
#pragma once

#include <kernel_wheels/objects/function.h>

KW_BEGIN(pybind11)

struct dynamic_attr {};
struct is_final {};
struct arithmetic {};
// These change nothing: a class is always local to its library, and may have several bases.
struct module_local {
  explicit module_local(bool = true) {}
};
struct multiple_inheritance {};

struct nodelete {
  template <typename T>
  void operator()(T*) const {}
};

namespace detail {

struct class_definition {
  struct base {
    const std::type_info* type;
    void* (*upcast)(void*);
  };

  void add(const char* text) { doc = text; }
  void add(dynamic_attr) { has_dict = true; }
  void add(is_final) { allows_subclasses = false; }
  void add(arithmetic) {}
  void add(module_local) {}
  void add(multiple_inheritance) {}
  void add_base(base added);
  object finish(handle scope, const char* name) const;

  const std::type_info* type;
  // Makes the owner of an object. Without `takes`, it only joins owners that the object knows of.
  holder (*adopt)(void* value, bool takes);
  std::vector<base> bases = {};
  const char* doc = nullptr;
  bool has_dict = false;
  bool allows_subclasses = true;
};

template <typename T>
inline constexpr bool is_holder = false;
template <typename T>
inline constexpr bool is_holder<std::shared_ptr<T>> = true;
template <typename T, typename Deleter>
inline constexpr bool is_holder<std::unique_ptr<T, Deleter>> = true;

template <typename T, typename... Option>
struct find_holder {
  using type = std::unique_ptr<T>;
};
template <typename T, typename First, typename... Option>
struct find_holder<T, First, Option...> {
  using type =
      std::conditional_t<is_holder<First>, First, typename find_holder<T, Option...>::type>;
};

template <typename T>
holder known_owner(std::enable_shared_from_this<T>* value) {
  return value->weak_from_this().lock();
}
holder known_owner(const void*);

// Constructors

// The first argument of `__init__` and `__setstate__`, which has no C++ object yet.
struct uninitialized {
  handle instance;
};
// What they return. Converting it gives the instance its object, after any call_guard has ended.
struct initialized {
  uninitialized self;
  const std::type_info* type;
  void* value;
  holder owner;  // null if the class's own holder is to take the object
};

template <>
class type_caster<uninitialized> {
 public:
  bool load(handle source, bool) { return bool(value_.instance = source); }
  uninitialized* get() { return &value_; }

 private:
  uninitialized value_;
};

template <>
class type_caster<initialized> {
 public:
  static handle cast(const initialized& made, policy, handle);
};

template <typename... A>
struct constructor {};
template <typename F>
struct factory {
  F make;
};
template <typename Get, typename Set>
struct pickler {
  Get get_state;
  Set set_state;
};

// A factory may return the object itself, a pointer to it or a smart pointer.
template <typename T, typename F, typename R, typename... A>
auto initializer_from(F make, kernel_wheels::Signature<R, A...>) {
  return [make](uninitialized self, A... arguments) mutable -> initialized {
    if constexpr (std::is_pointer_v<R>) {
      return {self, &typeid(T), static_cast<T*>(make(std::forward<A>(arguments)...)), nullptr};
    } else if constexpr (is_holder<R>) {
      const std::shared_ptr<T> owner = make(std::forward<A>(arguments)...);
      return {self, &typeid(T), owner.get(), owner};
    } else {
      return {self, &typeid(T), new T(make(std::forward<A>(arguments)...)), nullptr};
    }
  };
}

void add_property(handle type, const char* name, handle getter, handle setter, bool is_static);

void add_enum_methods(handle type, bool is_arithmetic, bool is_like_int);
void add_enum_member(handle type, const char* name, handle value);
void export_enum_members(handle type, handle scope);

void add_implicit_conversion(const std::type_info& to, bool (*matches)(handle));

}  // namespace detail

template <typename... A>
detail::constructor<A...> init() {
  return {};
}

template <typename F>
detail::factory<F> init(F make) {
  return {std::move(make)};
}

template <typename Get, typename Set>
detail::pickler<Get, Set> pickle(Get get_state, Set set_state) {
  return {std::move(get_state), std::move(set_state)};
}

template <typename T, typename... Option>
class class_ : public object {
  static_assert(!(std::is_base_of_v<T, Option> || ...),
                "the bridge's py::class_ has no trampoline classes (PYBIND11_OVERRIDE)");
  static_assert(((detail::is_holder<Option> || std::is_base_of_v<Option, T> ||
                  std::is_base_of_v<T, Option>) &&
                 ...),
                "the holder of the bridge's py::class_ must be std::unique_ptr or std::shared_ptr");

 public:
  using type = T;
  using holder_type = typename detail::find_holder<T, Option...>::type;

  template <typename... Extra>
  class_(handle scope, const char* name, const Extra&... extra) {
    detail::class_definition made{&typeid(T), adopt};
    (add_base<Option>(made), ...);
    (add_option(made, extra), ...);
    object::operator=(made.finish(scope, name));
  }

  template <typename F, typename... Extra>
  class_& def(const char* name, F method, const Extra&... extra) {
    detail::define<T>(*this, name, true, std::move(method), extra...);
    return *this;
  }

  template <typename F, typename... Extra>
  class_& def_static(const char* name, F function, const Extra&... extra) {
    detail::define(*this, name, false, std::move(function), extra...);
    return *this;
  }

  template <typename... A, typename... Extra>
  class_& def(detail::constructor<A...>, const Extra&... extra) {
    const auto construct = [](detail::uninitialized self, A... arguments) -> detail::initialized {
      if constexpr (std::is_constructible_v<T, A...>) {
        return {self, &typeid(T), new T(std::forward<A>(arguments)...), nullptr};
      } else {
        return {self, &typeid(T), new T{std::forward<A>(arguments)...}, nullptr};
      }
    };
    return def("__init__", construct, extra...);
  }

  template <typename F, typename... Extra>
  class_& def(detail::factory<F> factory, const Extra&... extra) {
    return def("__init__", initializer(std::move(factory.make)), extra...);
  }

  template <typename Get, typename Set, typename... Extra>
  class_& def(detail::pickler<Get, Set> pickler, const Extra&... extra) {
    def("__getstate__", std::move(pickler.get_state));
    return def("__setstate__", initializer(std::move(pickler.set_state)), extra...);
  }

  // For the expressions of py::self in pybind11/operators.h.
  template <typename Expression, typename... Extra, typename = decltype(Expression::python_name)>
  class_& def(Expression, const Extra&... extra) {
    return def(Expression::python_name, Expression::template method<T>(), is_operator(), extra...);
  }

  template <typename Get, typename Set, typename... Extra>
  class_& def_property(const char* name, Get get, Set set, const Extra&... extra) {
    return property(name, false, std::move(get), std::move(set),
                    return_value_policy::reference_internal, extra...);
  }
  template <typename Get, typename... Extra>
  class_& def_property_readonly(const char* name, Get get, const Extra&... extra) {
    return def_property(name, std::move(get), nullptr, extra...);
  }
  template <typename Class, typename Field, typename... Extra>
  class_& def_readonly(const char* name, Field Class::* field, const Extra&... extra) {
    return def_property_readonly(name, getter(field), extra...);
  }
  template <typename Class, typename Field, typename... Extra>
  class_& def_readwrite(const char* name, Field Class::* field, const Extra&... extra) {
    const auto set = [field](T& self, const Field& value) { self.*field = value; };
    return def_property(name, getter(field), set, extra...);
  }

  // The functions of a static property take the class first.
  template <typename Get, typename Set, typename... Extra>
  class_& def_property_static(const char* name, Get get, Set set, const Extra&... extra) {
    return property(name, true, std::move(get), std::move(set), return_value_policy::reference,
                    extra...);
  }
  template <typename Get, typename... Extra>
  class_& def_property_readonly_static(const char* name, Get get, const Extra&... extra) {
    return def_property_static(name, std::move(get), nullptr, extra...);
  }
  template <typename Field, typename... Extra>
  class_& def_readonly_static(const char* name, Field* field, const Extra&... extra) {
    return def_property_readonly_static(name, static_getter(field), extra...);
  }
  template <typename Field, typename... Extra>
  class_& def_readwrite_static(const char* name, Field* field, const Extra&... extra) {
    const auto set = [field](handle, const Field& value) { *field = value; };
    return def_property_static(name, static_getter(field), set, extra...);
  }

 private:
  static detail::holder adopt(void* value, bool takes) {
    if constexpr (std::is_same_v<holder_type, std::shared_ptr<T>>) {
      if (detail::holder known = detail::known_owner(static_cast<T*>(value))) return known;
    }
    return takes ? detail::holder(holder_type(static_cast<T*>(value))) : nullptr;
  }

  template <typename Base>
  static void add_base([[maybe_unused]] detail::class_definition& made) {
    if constexpr (std::is_base_of_v<Base, T>) {
      made.add_base({&typeid(Base), [](void* value) -> void* {
                       return static_cast<Base*>(static_cast<T*>(value));
                     }});
    }
  }

  template <typename Extra>
  static void add_option(detail::class_definition& made, const Extra& extra) {
    made.add(extra);
  }
  template <typename Base, typename... Other>
  static void add_option(detail::class_definition& made, const class_<Base, Other...>&) {
    add_base<Base>(made);
  }

  template <typename F>
  static auto initializer(F make) {
    return detail::initializer_from<T>(std::move(make), kernel_wheels::SignatureOf<F>());
  }
  template <typename Class, typename Field>
  static auto getter(Field Class::* field) {
    return [field](const T& self) -> const Field& { return self.*field; };
  }
  template <typename Field>
  static auto static_getter(Field* field) {
    return [field](handle) -> const Field& { return *field; };
  }

  template <typename F, typename... Extra>
  static object property_function(const char* name, F function, const Extra&... extra) {
    if constexpr (std::is_null_pointer_v<F>) {
      return none();
    } else if constexpr (detail::is_python<F>) {
      return std::move(function);
    } else {
      return detail::define<T>({}, name, true, std::move(function), extra...);
    }
  }

  template <typename Get, typename Set, typename... Extra>
  class_& property(const char* name, bool is_static, Get get, Set set, const Extra&... extra) {
    detail::add_property(*this, name, property_function(name, std::move(get), extra...),
                         property_function(name, std::move(set), extra...), is_static);
    return *this;
  }
};

template <typename E>
class enum_ : public class_<E> {
  using Underlying = std::underlying_type_t<E>;
  using Number = std::conditional_t<std::is_signed_v<Underlying>, std::make_signed_t<E>,
                                    std::make_unsigned_t<E>>;

 public:
  template <typename... Extra>
  enum_(handle scope, const char* name, const Extra&... extra)
      : class_<E>(scope, name, extra...), scope_(scope) {
    const auto from_number = [](detail::uninitialized self, Number number) -> detail::initialized {
      return {self, &typeid(E), new E(static_cast<E>(number)), nullptr};
    };
    this->def("__init__", from_number, arg("value"));
    this->def("__int__", [](E self) { return static_cast<Number>(self); });
    detail::add_enum_methods(*this, (std::is_same_v<Extra, arithmetic> || ...),
                             std::is_convertible_v<E, Underlying>);
  }

  enum_& value(const char* name, E member, const char* = nullptr) {
    detail::add_enum_member(*this, name, pybind11::cast(member));
    return *this;
  }
  enum_& export_values() {
    detail::export_enum_members(*this, scope_);
    return *this;
  }

 private:
  handle scope_;
};

// Lets a function that takes the bound class `To` accept a `From`, by calling `To(value)`.
template <typename From, typename To>
void implicitly_convertible() {
  detail::add_implicit_conversion(typeid(To), [](handle source) {
    detail::make_caster<From> caster;
    return detail::load_as<From>(caster, source, false);
  });
}

namespace detail {
object iterator_from(object next);  // `next` returns each item, and then raises StopIteration
}

template <return_value_policy Policy = return_value_policy::reference_internal, typename Iterator,
          typename End>
iterator make_iterator(Iterator position, End end) {
  auto next = [position, end, is_first = true](handle) mutable -> decltype(auto) {
    if (!std::exchange(is_first, false) && position != end) ++position;
    if (position == end) throw stop_iteration();
    return *position;
  };
  return detail::iterator_from(cpp_function(std::move(next), Policy));
}

KW_END

#define KW_NO_TRAMPOLINES(macro) static_assert(false, "the bridge has no " macro)
#define PYBIND11_OVERRIDE(...) KW_NO_TRAMPOLINES("PYBIND11_OVERRIDE")
#define PYBIND11_OVERRIDE_PURE(...) KW_NO_TRAMPOLINES("PYBIND11_OVERRIDE_PURE")
#define PYBIND11_OVERLOAD(...) KW_NO_TRAMPOLINES("PYBIND11_OVERLOAD")
#define PYBIND11_OVERLOAD_PURE(...) KW_NO_TRAMPOLINES("PYBIND11_OVERLOAD_PURE")
