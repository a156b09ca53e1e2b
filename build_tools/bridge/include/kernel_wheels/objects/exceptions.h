// Exceptions that cross between C++ and Python.
#pragma once

#include <kernel_wheels/objects/builtins.h>

#include <exception>
#include <stdexcept>

KW_BEGIN(pybind11)

// Takes Python's current exception. It may be copied and destroyed without the GIL.
class error_already_set : public std::exception {
 public:
  error_already_set();
  error_already_set(const error_already_set& other) noexcept;
  error_already_set& operator=(const error_already_set&) = delete;
  ~error_already_set() override;

  const char* what() const noexcept override;
  const object& type() const;
  const object& value() const;
  const object& trace() const;
  bool matches(handle kind) const;
  void restore() const;
  void discard_as_unraisable(handle where) const;
  void discard_as_unraisable(const char* where) const { discard_as_unraisable(str(where)); }

 private:
  struct State;
  State* state_;
};

class builtin_exception : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
  virtual void set_error() const = 0;
};

#define KW_EXCEPTION(Name, python_class)                                       \
  class Name : public builtin_exception {                                      \
   public:                                                                     \
    explicit Name(const char* message = "") : builtin_exception(message) {}    \
    explicit Name(const std::string& message) : builtin_exception(message) {}  \
    void set_error() const override { PyErr_SetString(python_class, what()); } \
  };
KW_EXCEPTION(attribute_error, PyExc_AttributeError)
KW_EXCEPTION(buffer_error, PyExc_BufferError)
KW_EXCEPTION(cast_error, PyExc_RuntimeError)
KW_EXCEPTION(import_error, PyExc_ImportError)
KW_EXCEPTION(index_error, PyExc_IndexError)
KW_EXCEPTION(key_error, PyExc_KeyError)
KW_EXCEPTION(stop_iteration, PyExc_StopIteration)
KW_EXCEPTION(type_error, PyExc_TypeError)
KW_EXCEPTION(value_error, PyExc_ValueError)
#undef KW_EXCEPTION

[[noreturn]] void pybind11_fail(const std::string& message);
void set_error(handle kind, const char* message);
void set_error(handle kind, handle value);

// A translator rethrows the exception, and sets Python's error for the classes that it catches.
void register_exception_translator(void (*translate)(std::exception_ptr));
void register_local_exception_translator(void (*translate)(std::exception_ptr));

namespace detail {
object new_exception_class(handle scope, const char* name, handle base);
}

template <typename Thrown>
class exception : public object {
 public:
  exception() = default;
  exception(handle scope, const char* name, handle base = PyExc_Exception)
      : object(detail::new_exception_class(scope, name, base)) {}
  void operator()(const char* message) const { set_error(*this, message); }
};

template <typename Thrown>
exception<Thrown>& register_exception(handle scope, const char* name,
                                      handle base = PyExc_Exception) {
  static auto& kind = *new exception<Thrown>(scope, name, base);  // Python exits before statics go
  register_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Thrown& error) {
      set_error(kind, error.what());
    }
  });
  return kind;
}

template <typename Thrown>
exception<Thrown>& register_local_exception(handle scope, const char* name,
                                            handle base = PyExc_Exception) {
  return register_exception<Thrown>(scope, name, base);
}

KW_END
