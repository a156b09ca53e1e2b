// Just enough for the empty module with which a TORCH_LIBRARY fork makes itself importable. The
// wheel's loader is that module, so the fork's PyInit function is never called.
#pragma once

#include <cstddef>

struct _object;
typedef struct _object PyObject;

// The types admit no function, so a module that has any fails to compile.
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
