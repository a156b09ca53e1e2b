// Exceptions that cross between C++ and Python.
#include "internal.h"

KW_BEGIN(pybind11)

struct error_already_set::State {
  object type, value, trace;
  std::string message;
  std::atomic<int> copies{1};
};

error_already_set::error_already_set() : state_(new State) {
  if (!PyErr_Occurred()) {
    PyErr_SetString(PyExc_RuntimeError, "a null py::object was used, or no Python error was set");
  }
  auto& [type, value, trace, message, copies] = *state_;
  PyErr_Fetch(&type.ptr(), &value.ptr(), &trace.ptr());
  PyErr_NormalizeException(&type.ptr(), &value.ptr(), &trace.ptr());
  if (trace) PyException_SetTraceback(value.ptr(), trace.ptr());
  // Nothing here may throw, or it would construct another of these.
  const auto text = [](PyObject* owned) -> std::string {
    const auto held = reinterpret_steal<object>(owned);
    const char* utf8 = held ? PyUnicode_AsUTF8AndSize(owned, nullptr) : nullptr;
    PyErr_Clear();
    return utf8 ? utf8 : "?";
  };
  message = text(PyObject_GetAttrString(type.ptr(), "__name__")) + ": ";
  message += text(PyObject_Str(value.ptr()));
}

error_already_set::error_already_set(const error_already_set& other) noexcept
    : std::exception(other), state_(other.state_) {
  ++state_->copies;
}

error_already_set::~error_already_set() {
  if (--state_->copies != 0 || !Py_IsInitialized()) return;
  const gil_scoped_acquire gil;
  const detail::kept_error error;
  delete state_;
}

const char* error_already_set::what() const noexcept { return state_->message.c_str(); }

const object& error_already_set::type() const { return state_->type; }

const object& error_already_set::value() const { return state_->value; }

const object& error_already_set::trace() const { return state_->trace; }

bool error_already_set::matches(handle kind) const {
  return PyErr_GivenExceptionMatches(type().ptr(), kind.ptr());
}

void error_already_set::restore() const {
  PyErr_Restore(type().inc_ref().ptr(), value().inc_ref().ptr(), trace().inc_ref().ptr());
}

void error_already_set::discard_as_unraisable(handle where) const {
  restore();
  PyErr_WriteUnraisable(where.ptr());
}

void pybind11_fail(const std::string& message) { throw std::runtime_error(message); }

void set_error(handle kind, const char* message) { PyErr_SetString(kind.ptr(), message); }

void set_error(handle kind, handle value) { PyErr_SetObject(kind.ptr(), value.ptr()); }

namespace detail {

auto& translators() {
  static auto& newest_first = *new std::deque<void (*)(std::exception_ptr)>;
  return newest_first;
}

void raise_exception(std::exception_ptr thrown, const kernel_wheels::Failure& otherwise) {
  try {
    std::rethrow_exception(thrown);
  } catch (const error_already_set& error) {
    return error.restore();
  } catch (...) {
  }
  for (const auto translate : translators()) {
    try {
      return translate(thrown);
    } catch (...) {
      thrown = std::current_exception();  // a translator may also throw another class
    }
  }
  try {
    std::rethrow_exception(thrown);
  } catch (const error_already_set& error) {
    error.restore();
  } catch (const builtin_exception& error) {
    error.set_error();
  } catch (const std::exception& error) {
    if (stand_in_maker) return set_error(PyExc_RuntimeError, error.what());
    kernel_wheels::Failure(error).raise_by_kind();
  } catch (...) {
    set_error(PyExc_RuntimeError, otherwise.message.c_str());
  }
}

object new_exception_class(handle scope, const char* name, handle base) {
  if (stand_in_maker && !type::check_(base)) base = PyExc_Exception;
  return new_class(builtin_named("type"), scope, name, make_tuple(base), dict());
}

}  // namespace detail

void register_exception_translator(void (*translate)(std::exception_ptr)) {
  detail::translators().push_front(translate);
}

void register_local_exception_translator(void (*translate)(std::exception_ptr)) {
  register_exception_translator(translate);
}

KW_END
