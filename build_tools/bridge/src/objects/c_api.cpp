// Finds Python's C API in the running process, and makes types with it.
#include "internal.h"

KW_BEGIN(pybind11)

namespace c_api {

#define KW_DEFINE_FUNCTION(name, result, ...) result (*name)(__VA_ARGS__);
#define KW_DEFINE_EXCEPTION(name) PyObject* name;
KW_FOR_EACH_PYTHON_FUNCTION(KW_DEFINE_FUNCTION)
KW_FOR_EACH_PYTHON_EXCEPTION(KW_DEFINE_EXCEPTION)
PyObject *Py_None, *Py_True, *Py_False, *Py_NotImplemented;

const char* missing_symbol = nullptr;

// An exception here would end the process, so opening the module reports what is missing.
void* find(const char* name) {
  void* found = dlsym(RTLD_DEFAULT, name);
  if (!found) missing_symbol = name;
  return found;
}

// Runs before the fork's static initialisers, which may use Python.
__attribute__((constructor(101))) void find_all() {
#define KW_FIND_FUNCTION(name, ...) name = reinterpret_cast<decltype(name)>(find(#name));
#define KW_FIND_EXCEPTION(name) \
  if (void* variable = find(#name)) name = *static_cast<PyObject**>(variable);
  KW_FOR_EACH_PYTHON_FUNCTION(KW_FIND_FUNCTION)
  KW_FOR_EACH_PYTHON_EXCEPTION(KW_FIND_EXCEPTION)
  Py_None = static_cast<PyObject*>(find("_Py_NoneStruct"));
  Py_True = static_cast<PyObject*>(find("_Py_TrueStruct"));
  Py_False = static_cast<PyObject*>(find("_Py_FalseStruct"));
  Py_NotImplemented = static_cast<PyObject*>(find("_Py_NotImplementedStruct"));
}

}  // namespace c_api

namespace detail {

object imported(const char* module, const char* name) {
  return getattr(checked(PyImport_ImportModule(module)), name);
}

handle builtin_named(const char* name) { return imported("builtins", name); }

// Not a function's static: the GIL can change hands while such a one is made, which deadlocks.
size_t header_bytes = 0;

size_t header_size() {
  if (!header_bytes) header_bytes = int_(builtin_named("object").attr("__basicsize__"));
  return header_bytes;
}

handle new_type(const char* name, handle base, size_t extra, std::vector<type_slot> slots) {
  constexpr unsigned kAllowsSubclasses = 1 << 10;  // Py_TPFLAGS_BASETYPE
  slots.emplace_back(0, static_cast<void*>(nullptr));
  struct {  // a PyType_Spec
    const char* name;
    int size, item_size;
    unsigned flags;
    type_slot* slots;
  } spec{name, extra ? static_cast<int>(header_size() + extra) : 0, 0, kAllowsSubclasses,
         slots.data()};
  const auto make =
      kernel_wheels::Python::find<PyObject*(void*, PyObject*)>("PyType_FromSpecWithBases");
  return checked(make(&spec, base.ptr())).release();
}

}  // namespace detail
KW_END
