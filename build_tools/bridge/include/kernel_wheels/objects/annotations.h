// What `def` takes after the function.
#pragma once

#include <kernel_wheels/objects/object.h>
#include <kernel_wheels/operator.h>

KW_BEGIN(pybind11)

template <typename T>
struct arg_v;

struct arg {
  explicit arg(const char* name = "") : name(name) {}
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
  arg_v<T> operator=(T value) const {
    return {*this, std::move(value)};
  }

  const char* name;
  bool accepts_none = true;
  bool converts = true;
};

// It keeps the C++ value, because only `def` knows whether a schema or Python needs it.
template <typename T>
struct arg_v : arg {
  arg_v(const arg& plain, T value, const char* = nullptr) : arg(plain), value(std::move(value)) {}
  arg_v(const char* name, T value, const char* = nullptr) : arg(name), value(std::move(value)) {}

  arg_v none(bool accepted = true) const { return {arg::none(accepted), value}; }
  arg_v noconvert(bool exact = true) const { return {arg::noconvert(exact), value}; }

  T value;
};

namespace literals {
inline arg operator""_a(const char* name, size_t) { return arg(name); }
}  // namespace literals

struct kw_only {};
struct pos_only {};
struct is_operator {};

// Argument `Patient` lives at least as long as `Nurse`. 0 is the result, and 1 the first argument.
template <size_t Nurse, size_t Patient>
struct keep_alive {};

using gil_scoped_acquire = kernel_wheels::HoldGil;
using gil_scoped_release = kernel_wheels::ReleaseGil;

template <typename... Guard>
struct call_guard {};

inline constexpr std::true_type const_;

namespace detail {

template <typename... Extra>
struct find_guard {
  using type = kernel_wheels::Guards<>;
};
template <typename First, typename... Extra>
struct find_guard<First, Extra...> : find_guard<Extra...> {};
template <typename... Guard, typename... Extra>
struct find_guard<call_guard<Guard...>, Extra...> {
  using type = kernel_wheels::Guards<Guard...>;
};

template <typename... A>
struct overload_selector {
  template <typename R>
  constexpr auto operator()(R (*function)(A...)) const {
    return function;
  }
  template <typename R, typename Class>
  constexpr auto operator()(R (Class::*method)(A...)) const {
    return method;
  }
  template <typename R, typename Class>
  constexpr auto operator()(R (Class::*method)(A...) const, std::true_type) const {
    return method;
  }
};

}  // namespace detail

template <typename... A>
inline constexpr detail::overload_selector<A...> overload_cast{};

KW_END
