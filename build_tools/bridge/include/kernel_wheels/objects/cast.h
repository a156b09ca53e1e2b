// Converts single values between C++ and Python.
//
// A type_caster<T> has:
//   bool load(handle, bool implicit)   whether the object matches; `implicit` allows conversions
//   T* get()                           what was loaded; null for None
//   static handle cast(value, policy, parent)   a new reference
#pragma once

#include <kernel_wheels/operator.h>
#include <kernel_wheels/objects/exceptions.h>

#include <memory>
#include <optional>
#include <typeinfo>

KW_BEGIN(pybind11)
namespace detail {

using policy = return_value_policy;

template <typename T>
using intrinsic_t = std::remove_cv_t<std::remove_pointer_t<std::decay_t<T>>>;

// Bound classes

using holder = std::shared_ptr<void>;

// A C++ object as its own class, and as its most derived one.
struct typed_pointer {
  template <typename T>
  explicit typed_pointer(const T* pointer) : value(const_cast<T*>(pointer)), type(&typeid(T)) {
    if constexpr (std::is_polymorphic_v<T>) {
      if (!pointer) return;
      whole_value = const_cast<void*>(dynamic_cast<const void*>(pointer));
      whole_type = &typeid(*pointer);
    }
  }

  void* value;
  const std::type_info* type;
  void* whole_value = nullptr;
  const std::type_info* whole_type = nullptr;
};

struct loaded_instance {
  bool load(handle source, const std::type_info& type, bool implicit);
  const holder& owner() const;  // throws if Python does not own the object

  void* value = nullptr;
  object instance;  // may be a temporary, made by an implicit conversion
};

// `duplicate` makes a new object by a copy or a move, or returns null if the class forbids it.
handle cast_instance(typed_pointer source, policy how, handle parent,
                     void* (*duplicate)(void* value, bool may_move));
handle cast_holder(typed_pointer source, const holder& owner);
handle class_of(const std::type_info& type);  // null if it is not bound

// Lets the build refuse a type that pybind11 or torch would convert, but the bridge does not.
bool expect_bound(const std::type_info& type);
template <typename T>
inline const bool is_expected = expect_bound(typeid(T));

// std::is_copy_constructible is true for a container of items that cannot be copied.
template <typename T, typename = void>
inline constexpr bool is_copyable = std::is_copy_constructible_v<T>;
template <typename T>
inline constexpr bool is_copyable<T, std::void_t<typename T::allocator_type>> =
    std::is_copy_constructible_v<T> && std::is_copy_constructible_v<typename T::value_type>;

template <typename T>
class instance_caster {
 public:
  bool load(handle source, bool implicit) {
    return is_expected<T> && loaded_.load(source, typeid(T), implicit);
  }
  T* get() { return static_cast<T*>(loaded_.value); }

  static handle cast(const T* value, policy how, handle parent) {
    if (how == policy::automatic) how = policy::take_ownership;
    if (how == policy::automatic_reference) how = policy::reference;
    static_cast<void>(is_expected<T>);
    return cast_instance(typed_pointer(value), how, parent, duplicate);
  }
  static handle cast(const T& value, policy how, handle parent) {
    const bool is_automatic = how == policy::automatic || how == policy::automatic_reference;
    return cast(std::addressof(value), is_automatic ? policy::copy : how, parent);
  }
  static handle cast(T&& value, policy, handle parent) {
    return cast(std::addressof(value), policy::move, parent);
  }
  static handle cast(const T&& value, policy, handle parent) {
    return cast(std::addressof(value), policy::copy, parent);
  }

 private:
  static void* duplicate([[maybe_unused]] void* value, [[maybe_unused]] bool may_move) {
    if constexpr (std::is_move_constructible_v<T>) {
      if (may_move) return new T(std::move(*static_cast<T*>(value)));
    }
    if constexpr (is_copyable<T>) return new T(*static_cast<const T*>(value));
    return nullptr;
  }

  loaded_instance loaded_;
};

template <typename T, typename = void>
class type_caster : public instance_caster<T> {};

template <typename T>
using make_caster = type_caster<intrinsic_t<T>>;

template <typename T>
inline constexpr bool is_instance_type =
    std::is_base_of_v<instance_caster<intrinsic_t<T>>, make_caster<T>>;

// Converting, by the type of a parameter or a result

// Loads a value for a parameter of type A. Only a pointer can be null; a char raises its own error.
template <typename A>
bool load_as(make_caster<A>& caster, handle source, bool implicit) {
  constexpr bool takes_null =
      std::is_pointer_v<std::decay_t<A>> || std::is_same_v<intrinsic_t<A>, char>;
  return caster.load(source, implicit) && (takes_null || caster.get());
}

template <typename A>
decltype(auto) cast_op(make_caster<A>& caster) {
  if constexpr (std::is_pointer_v<std::decay_t<A>>) {
    return caster.get();
  } else if constexpr (std::is_same_v<intrinsic_t<A>, char>) {
    return caster.character();
  } else if constexpr (std::is_lvalue_reference_v<A> ||
                       (is_instance_type<A> && !std::is_reference_v<A>)) {
    return *caster.get();
  } else {
    return std::move(*caster.get());
  }
}

template <typename T>
object to_python(T&& value, policy how, handle parent) {
  using Plain = intrinsic_t<T>;
  if constexpr (std::is_pointer_v<std::decay_t<T>> && !is_instance_type<T> &&
                !std::is_same_v<Plain, char> && !std::is_void_v<Plain>) {
    if (!value) return none();
    const std::unique_ptr<const Plain> owned(how == policy::take_ownership ? value : nullptr);
    return to_python(*value, owned ? policy::copy : how, parent);
  } else {
    return checked(make_caster<T>::cast(std::forward<T>(value), how, parent).ptr());
  }
}

template <typename T>
object to_object(T&& value) {
  return to_python(std::forward<T>(value), policy::automatic_reference, handle());
}

// A base for the casters that make a C++ value. T need not have a default constructor.
template <typename T>
class value_caster {
 public:
  T* get() { return value_ ? std::addressof(*value_) : nullptr; }

 protected:
  template <typename... A>
  bool keep(A&&... arguments) {
    value_.emplace(std::forward<A>(arguments)...);
    return true;
  }

  std::optional<T> value_;
};

// Python's own values

// Whether an argument of another type is converted, with `T::ensure`.
template <typename T>
inline constexpr bool converts_on_load = false;

template <typename T>
class type_caster<T, std::enable_if_t<is_python<T>>> : public value_caster<T> {
 public:
  bool load(handle source, bool convert) {
    if (!(converts_on_load<T> && convert) && !T::check_(source)) return false;
    if constexpr (converts_on_load<T>) {
      T converted = T::ensure(source);
      return converted.ptr() && this->keep(std::move(converted));
    } else if constexpr (std::is_same_v<T, handle>) {
      return this->keep(source);
    } else {
      return this->keep(source, object::borrowed_t{});
    }
  }
  static handle cast(const T& value, policy, handle) { return handle(value.ptr()).inc_ref(); }
};

template <typename T>
class none_caster : public value_caster<T> {
 public:
  bool load(handle source, bool) { return source.is_none() && this->keep(); }
  static handle cast(const T&, policy, handle) { return none().release(); }
};
template <>
class type_caster<std::nullptr_t> : public none_caster<std::nullptr_t> {};
template <>
class type_caster<std::nullopt_t> {
 public:
  static handle cast(std::nullopt_t, policy, handle) { return none().release(); }
};

// A `void*` is a capsule in Python.
template <>
class type_caster<void> {
 public:
  bool load(handle source, bool);
  void* get() { return value_; }
  static handle cast(const void* value, policy, handle);

 private:
  void* value_ = nullptr;
};

// Text

bool load_text(handle source, std::string_view& text);

template <typename T>
class type_caster<
    T, std::enable_if_t<std::is_same_v<T, std::string> || std::is_same_v<T, std::string_view>>>
    : public value_caster<T> {
 public:
  bool load(handle source, bool) {
    std::string_view text;
    return load_text(source, text) && this->keep(text);
  }
  static handle cast(std::string_view text, policy, handle) { return str(text).release(); }
};

// For both `char` and `const char*`.
template <>
class type_caster<char> {
 public:
  bool load(handle source, bool implicit);
  char* get() { return is_none_ ? nullptr : text_.data(); }
  char& character();
  static handle cast(const char* text, policy, handle);
  static handle cast(char latin1, policy, handle);

 private:
  std::string text_;
  bool is_none_ = false;
};

// Numbers and torch's values follow the same rules as in a call of an operator.

bool load_slot(handle source, const kernel_wheels::ValueType& type, bool implicit,
               StableIValue& slot);
handle cast_slot(StableIValue slot, const kernel_wheels::ValueType& type);
void check_loaded(const kernel_wheels::Unboxing& call);
// Null at import. In a build, which has no torch, a placeholder for one of torch's values.
handle stand_in_for(const kernel_wheels::ValueType& type);

template <typename T>
inline constexpr bool is_boxed = kernel_wheels::Fits<T, false>::value;
// Containers and strings have casters of their own.
template <template <typename...> typename Container, typename... T>
inline constexpr bool is_boxed<Container<T...>> = false;
template <typename T, size_t N>
inline constexpr bool is_boxed<std::array<T, N>> = false;

template <typename T>
class type_caster<T, std::enable_if_t<is_boxed<T>>> : public value_caster<T> {
  using Box = kernel_wheels::Box<T>;

 public:
  bool load(handle source, bool implicit) {
    StableIValue slot;
    if (!load_slot(source, Box::type, implicit, slot)) return false;
    if constexpr (std::is_integral_v<T>) {
      return this->keep(static_cast<T>(slot));
    } else {
      kernel_wheels::Unboxing call;
      this->keep(Box::unbox(slot, call));
      check_loaded(call);
      return true;
    }
  }
  static handle cast(const T& value, policy, handle) {
    if constexpr (std::is_integral_v<T>) {
      return cast_slot(static_cast<StableIValue>(value), Box::type);
    } else {
      const handle stand_in = stand_in_for(Box::type);
      return stand_in ? stand_in : cast_slot(Box::box(value), Box::type);
    }
  }
};

template <typename T>
class type_caster<T, std::enable_if_t<std::is_same_v<T, c10::Scalar>>> : public value_caster<T> {
 public:
  bool load(handle source, bool) {
    if (bool_::check_(source)) return this->keep(source.ptr() == Py_True);
    if (float_::check_(source)) return this->keep(PyFloat_AsDouble(source.ptr()));
    return int_::check_(source) && this->keep(int64_t{reinterpret_borrow<int_>(source)});
  }
  static handle cast(const T& value, policy, handle) {
    if (value.type() == c10::ScalarType::Bool) return bool_(value.toLong() != 0).release();
    if (value.type() == c10::ScalarType::Long) return int_(value.toLong()).release();
    return float_(value.toDouble()).release();
  }
};

// Smart pointers to bound classes

template <typename T>
class type_caster<std::shared_ptr<T>> : public value_caster<std::shared_ptr<T>> {
  static_assert(is_instance_type<T>, "a std::shared_ptr must point to the type of a py::class_");

 public:
  bool load(handle source, bool implicit) {
    loaded_instance loaded;
    if (!loaded.load(source, typeid(T), implicit)) return false;
    return loaded.value ? this->keep(loaded.owner(), static_cast<T*>(loaded.value)) : this->keep();
  }
  static handle cast(const std::shared_ptr<T>& value, policy, handle) {
    return cast_holder(typed_pointer(value.get()),
                       std::const_pointer_cast<std::remove_const_t<T>>(value));
  }
};

template <typename T, typename Deleter>
class type_caster<std::unique_ptr<T, Deleter>> {
 public:
  bool load(handle, bool) {
    static_assert(kernel_wheels::always_false<T>,
                  "the bridge has no py::smart_holder, so a std::unique_ptr cannot be an argument");
    return false;
  }
  std::unique_ptr<T, Deleter>* get();
  static handle cast(std::unique_ptr<T, Deleter>&& value, policy how, handle parent) {
    return make_caster<std::shared_ptr<T>>::cast(std::move(value), how, parent);
  }
};

[[noreturn]] void fail_to_cast(handle source, const std::type_info& wanted);

// For a fork's own type_caster, which names its type with these.
constexpr const char* const_name(const char* text) { return text; }
constexpr const char* _(const char* text) { return text; }

}  // namespace detail

template <typename T>
T cast(const handle& source) {
  if constexpr (std::is_void_v<T>) {
    return;
  } else if constexpr (std::is_base_of_v<object, T>) {
    return T(reinterpret_borrow<object>(source));
  } else if constexpr (std::is_same_v<T, const char*>) {
    return source.is_none() ? nullptr : cast<std::string_view>(source).data();
  } else {
    static_assert(detail::is_instance_type<T> || std::is_void_v<detail::intrinsic_t<T>> ||
                      !(std::is_reference_v<T> || std::is_pointer_v<T>),
                  "py::cast would return a reference or a pointer to a temporary value");
    detail::make_caster<T> caster;
    if (!detail::load_as<T>(caster, source, true)) detail::fail_to_cast(source, typeid(T));
    return detail::cast_op<T>(caster);
  }
}

template <typename T, std::enable_if_t<!detail::is_python<T>, int> = 0>
object cast(T&& value, return_value_policy how = return_value_policy::automatic_reference,
            handle parent = handle()) {
  return detail::to_python(std::forward<T>(value), how, parent);
}

template <typename Self>
template <typename T>
T detail::object_api<Self>::cast() const {
  return pybind11::cast<T>(handle(self().ptr()));
}

template <typename T>
bool isinstance(handle value) {
  if constexpr (detail::is_python<T>) {
    return T::check_(value);
  } else {
    const handle bound = detail::class_of(typeid(T));
    return bound && isinstance(value, bound);
  }
}

template <typename T>
type type::of() {
  const handle bound = detail::class_of(typeid(T));
  if (!bound) pybind11_fail("py::type::of<T>() needs a py::class_ or py::enum_ for T");
  return {bound, borrowed_t{}};
}

namespace detail {
tuple tuple_of(std::initializer_list<object> items);
}

template <return_value_policy Policy = return_value_policy::automatic_reference, typename... A>
tuple make_tuple(A&&... items) {
  return detail::tuple_of({detail::to_python(std::forward<A>(items), Policy, handle())...});
}

KW_END

#define PYBIND11_TYPE_CASTER(T, python_name) \
 protected:                                  \
  T value;                                   \
                                             \
 public:                                     \
  T* get() { return &value; }                \
  static constexpr auto name = python_name

#define PYBIND11_NAMESPACE pybind11
#define PYBIND11_MAKE_OPAQUE(...)                                          \
  namespace pybind11::detail {                                             \
  template <>                                                              \
  class type_caster<__VA_ARGS__> : public instance_caster<__VA_ARGS__> {}; \
  }
