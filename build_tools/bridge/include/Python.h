// Just enough of Python.h to compile the empty module that a TORCH_LIBRARY fork defines so that it
// can be imported. The wheel's loader replaces that module, so its PyInit function is never called.
#pragma once

#include <cstddef>

struct _object;
typedef struct _object PyObject;

// The function pointer can only be null, so a module that defines a function fails to compile.
struct PyMethodDef {
  const char* ml_name;
  std::nullptr_t the_bridge_has_no_python_functions;
  int ml_flags;
  const char* ml_doc;
};

struct PyModuleDef {
  int m_base;
  const char* m_name;
  const char* m_doc;
  std::ptrdiff_t m_size;
  PyMethodDef* m_methods;
  std::nullptr_t m_slots, m_traverse, m_clear, m_free;
};

#define PyModuleDef_HEAD_INIT 0
#define PyMODINIT_FUNC extern "C" PyObject*

inline PyObject* PyModule_Create(PyModuleDef*) { return nullptr; }
