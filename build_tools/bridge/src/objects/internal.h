// What the files in this folder share. All of it needs the GIL. Classes and modules are never
// freed, so their records hold plain handles.
#pragma once

#include <cxxabi.h>

#include "../abi.h"
#include "../python/errors.h"
#include "../registry.h"

KW_BEGIN(pybind11)
namespace detail {

// Makes a placeholder from a name. It is null at import; see kernel_wheels::run_blocks.
inline handle stand_in_maker;

inline object borrow(handle value) { return reinterpret_borrow<object>(value); }
object imported(const char* module, const char* name);
std::string name_of(const std::type_info& type);

// Types made in C++

struct type_slot {  // a PyType_Slot
  enum {
    alloc = 47,
    call = 50,
    dealloc = 52,
    descr_get = 54,
    descr_set = 55,
    init = 60,
    new_ = 65,
    setattro = 69,
    traverse = 71,
    members = 72,
    free = 74
  };
  template <typename T>
  type_slot(int number, T* value) : number(number), value(reinterpret_cast<void*>(value)) {}
  int number;
  void* value;
};

// Its objects have `extra` bytes after Python's header, whose size differs between Pythons.
handle new_type(const char* name, handle base, size_t extra, std::vector<type_slot> slots);
size_t header_size();

template <typename Extra>
Extra& extra_of(handle value) {
  return *reinterpret_cast<Extra*>(reinterpret_cast<char*>(value.ptr()) + header_size());
}

template <typename F>
F* slot_of(handle type, int number) {
  return reinterpret_cast<F*>(kernel_wheels::python().PyType_GetSlot(type.ptr(), number));
}

inline object allocate(handle type) {
  return checked(slot_of<PyObject*(PyObject*, ssize_t)>(type, type_slot::alloc)(type.ptr(), 0));
}

// Exceptions

// Puts Python's current error aside while a destructor runs, which may call Python.
class kept_error {
 public:
  kept_error() { PyErr_Fetch(&type_, &value_, &trace_); }
  kept_error(const kept_error&) = delete;
  ~kept_error() { PyErr_Restore(type_, value_, trace_); }

 private:
  PyObject *type_, *value_, *trace_;
};

void raise_exception(std::exception_ptr thrown, const kernel_wheels::Failure& otherwise);

// For a function that Python calls. Returns a new reference, or sets Python's error.
template <typename Action>
PyObject* result_or_error(Action action) {
  using kernel_wheels::Failure;
  try {
    return object(action()).release().ptr();
  } catch (const kernel_wheels::PythonError&) {
  } catch (const std::exception& error) {
    Failure(error).raise();
  } catch (const __cxxabiv1::__forced_unwind&) {
    throw;  // how Python ends a daemon thread as it exits
  } catch (...) {
    Failure(kernel_wheels::Error("unknown C++ exception")).raise();
  }
  return nullptr;
}

// For the helpers in src/python/, which leave Python's error set when they throw.
template <typename Action>
auto rethrowing(Action action) {
  try {
    return action();
  } catch (const kernel_wheels::PythonError&) {
    throw error_already_set();
  }
}

inline object from_ref(kernel_wheels::Ref owned) {
  return reinterpret_steal<object>(static_cast<PyObject*>(owned.release()));
}

// Classes

struct bound_class {
  class_definition definition;
  handle python;
  std::vector<bool (*)(handle)> implicit_sources = {};
};

struct instance {
  PyObject* weak_references = nullptr;
  const bound_class* type = nullptr;  // null until `__init__` has run
  void* value = nullptr;
  holder owner;  // null if C++ owns the object
  std::vector<object> patients;
};

bound_class* find_class(const std::type_info& type);
handle instance_base();
instance* as_instance(handle value);  // null if its class is not bound
void keep_patient_alive(handle nurse, handle patient);
// Gives a new class the names of its place, and sets it there.
object new_class(handle metaclass, handle scope, const char* name, tuple bases, dict contents);
object as_method(handle function);
void check_expected_classes();

// Functions

struct overload {
  struct parameter {
    const std::type_info* type;  // null for an operator's
    object name = {};            // null without a py::arg
    object default_value = {};
    bool converts = true;
    bool accepts_none = true;
  };

  std::unique_ptr<definition::callable> function;
  kernel_wheels::Operator* op = nullptr;  // in `function`, if a schema can describe it
  std::vector<parameter> parameters;
  const std::type_info* result = nullptr;
  std::string doc;
  policy how = policy::automatic;
  std::vector<std::pair<size_t, size_t>> keep_alive;
  size_t positional_only = 0;
  size_t positional = 0;  // how many may be given by position, apart from *args
  size_t next_named = 0;
  bool is_method = false;
  bool is_operator = false;
};

struct overload_set {
  std::string name, doc;
  handle scope;
  std::deque<overload> overloads;
  kernel_wheels::MethodDefinition method;
};

overload_set* overloads_of(handle function);  // null if it is not a bound function
object add_overload(handle scope, const char* name, overload added);

}  // namespace detail
KW_END
