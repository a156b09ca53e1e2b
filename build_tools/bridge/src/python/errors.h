// Gives a C++ exception the Python class that pybind and torch would give it.
#pragma once

#include "hooks.h"
#include "object_layer.h"

#ifdef KERNEL_WHEELS_LIBTORCH
#include <c10/util/Exception.h>
#endif

namespace kernel_wheels {

enum class ErrorKind { Runtime, Value, Index, Type, NotImplemented, Overflow, Memory, OutOfMemory };

template <typename... Class>
bool is_one_of(const std::exception& error) {
  return (dynamic_cast<const Class*>(&error) || ...);
}

struct Failure {
  explicit Failure(const std::exception& error) : kind(kind_of(error)), message(error.what()) {
#ifdef KERNEL_WHEELS_LIBTORCH
    if (auto* own = dynamic_cast<const c10::Error*>(&error)) {
      message = own->what_without_backtrace();
    }
#endif
  }

  static ErrorKind kind_of(const std::exception& error) {
#ifdef KERNEL_WHEELS_LIBTORCH
#define KW_CLASSES(name) name, c10::name
#else
#define KW_CLASSES(name) name
#endif
    if (is_one_of<KW_CLASSES(IndexError), std::out_of_range>(error)) return ErrorKind::Index;
    if (is_one_of<KW_CLASSES(ValueError), std::invalid_argument, std::domain_error,
                  std::length_error, std::range_error>(error)) {
      return ErrorKind::Value;
    }
    if (is_one_of<KW_CLASSES(TypeError)>(error)) return ErrorKind::Type;
    if (is_one_of<KW_CLASSES(NotImplementedError)>(error)) return ErrorKind::NotImplemented;
    if (is_one_of<KW_CLASSES(OutOfMemoryError)>(error)) return ErrorKind::OutOfMemory;
#undef KW_CLASSES
    if (is_one_of<std::overflow_error>(error)) return ErrorKind::Overflow;
    return is_one_of<std::bad_alloc>(error) ? ErrorKind::Memory : ErrorKind::Runtime;
  }

  void raise() const {
    if (object_layer) return object_layer->raise(thrown, *this);
    raise_by_kind();
  }
  void raise_by_kind() const {
    const Object type = python().PyTuple_GetItem(hooks->error_types, static_cast<int>(kind));
    python().PyErr_SetString(type, message.c_str());
  }

  ErrorKind kind;
  std::string message;
  std::exception_ptr thrown = std::current_exception();
};

// Where a kernel saves its error for the Python function that called the dispatcher on this thread.
inline thread_local std::optional<Failure>* dispatched_failure = nullptr;

// Call this in a catch block. torch turns the bridge's exception classes into RuntimeError, but
// translates the standard C++ ones, so use those where possible.
[[noreturn]] inline void rethrow_through_dispatcher(const std::exception& error) {
  if (object_layer && dispatched_failure) {  // it may be a Python exception, or have a translator
    dispatched_failure->emplace(error);
    throw std::runtime_error(error.what());
  }
  if (is_one_of<ValueError>(error)) throw std::invalid_argument(error.what());
  if (is_one_of<IndexError>(error)) throw std::out_of_range(error.what());
  if (dispatched_failure && is_one_of<TypeError, NotImplementedError, OutOfMemoryError>(error)) {
    dispatched_failure->emplace(error);
  }
  throw;
}

}  // namespace kernel_wheels
