// The part of Python's C API that works with every Python. Each name is a variable, which gets its
// value from the running process as the library loads. So the library imports no Python symbol.
#pragma once

#include <cstddef>

struct _object;
typedef struct _object PyObject;
struct _ts;
typedef struct _ts PyThreadState;
typedef std::ptrdiff_t Py_ssize_t;
enum PyGILState_STATE { PyGILState_LOCKED, PyGILState_UNLOCKED };

// All are in the limited API of Python 3.10, except PyGILState_Check.
// clang-format off
#define KW_FOR_EACH_PYTHON_FUNCTION(_)                                               \
  _(Py_IsInitialized, int, void)                                                     \
  _(Py_IncRef, void, PyObject*)                                                      \
  _(Py_DecRef, void, PyObject*)                                                      \
  _(PyGILState_Check, int, void)                                                     \
  _(PyGILState_Ensure, PyGILState_STATE, void)                                       \
  _(PyGILState_Release, void, PyGILState_STATE)                                      \
  _(PyEval_SaveThread, PyThreadState*, void)                                         \
  _(PyEval_RestoreThread, void, PyThreadState*)                                      \
  _(PyErr_CheckSignals, int, void)                                                   \
  _(PyErr_Clear, void, void)                                                         \
  _(PyErr_ExceptionMatches, int, PyObject*)                                          \
  _(PyErr_Fetch, void, PyObject**, PyObject**, PyObject**)                           \
  _(PyErr_Format, PyObject*, PyObject*, const char*, ...)                            \
  _(PyErr_GivenExceptionMatches, int, PyObject*, PyObject*)                          \
  _(PyErr_NormalizeException, void, PyObject**, PyObject**, PyObject**)              \
  _(PyErr_Occurred, PyObject*, void)                                                 \
  _(PyErr_Print, void, void)                                                         \
  _(PyErr_Restore, void, PyObject*, PyObject*, PyObject*)                            \
  _(PyErr_SetObject, void, PyObject*, PyObject*)                                     \
  _(PyErr_SetString, void, PyObject*, const char*)                                   \
  _(PyErr_WarnEx, int, PyObject*, const char*, Py_ssize_t)                           \
  _(PyErr_WriteUnraisable, void, PyObject*)                                          \
  _(PyException_SetTraceback, int, PyObject*, PyObject*)                             \
  _(PyByteArray_AsString, char*, PyObject*)                                          \
  _(PyByteArray_FromStringAndSize, PyObject*, const char*, Py_ssize_t)               \
  _(PyByteArray_Size, Py_ssize_t, PyObject*)                                         \
  _(PyBytes_AsString, char*, PyObject*)                                              \
  _(PyBytes_AsStringAndSize, int, PyObject*, char**, Py_ssize_t*)                    \
  _(PyBytes_FromStringAndSize, PyObject*, const char*, Py_ssize_t)                   \
  _(PyBytes_Size, Py_ssize_t, PyObject*)                                             \
  _(PyCallable_Check, int, PyObject*)                                                \
  _(PyCapsule_GetContext, void*, PyObject*)                                          \
  _(PyCapsule_GetName, const char*, PyObject*)                                       \
  _(PyCapsule_GetPointer, void*, PyObject*, const char*)                             \
  _(PyCapsule_IsValid, int, PyObject*, const char*)                                  \
  _(PyCapsule_New, PyObject*, void*, const char*, void (*)(PyObject*))               \
  _(PyCapsule_SetContext, int, PyObject*, void*)                                     \
  _(PyCapsule_SetName, int, PyObject*, const char*)                                  \
  _(PyDict_Copy, PyObject*, PyObject*)                                               \
  _(PyDict_DelItem, int, PyObject*, PyObject*)                                       \
  _(PyDict_GetItem, PyObject*, PyObject*, PyObject*)                                 \
  _(PyDict_Next, int, PyObject*, Py_ssize_t*, PyObject**, PyObject**)                \
  _(PyDict_Size, Py_ssize_t, PyObject*)                                              \
  _(PyFloat_AsDouble, double, PyObject*)                                             \
  _(PyFloat_FromDouble, PyObject*, double)                                           \
  _(PyImport_AddModule, PyObject*, const char*)                                      \
  _(PyImport_ImportModule, PyObject*, const char*)                                   \
  _(PyIter_Check, int, PyObject*)                                                    \
  _(PyIter_Next, PyObject*, PyObject*)                                               \
  _(PyList_Append, int, PyObject*, PyObject*)                                        \
  _(PyList_Insert, int, PyObject*, Py_ssize_t, PyObject*)                            \
  _(PyList_New, PyObject*, Py_ssize_t)                                               \
  _(PyList_SetItem, int, PyObject*, Py_ssize_t, PyObject*)                           \
  _(PyLong_AsLong, long, PyObject*)                                                  \
  _(PyLong_AsLongLong, long long, PyObject*)                                         \
  _(PyLong_AsUnsignedLongLong, unsigned long long, PyObject*)                        \
  _(PyLong_AsVoidPtr, void*, PyObject*)                                              \
  _(PyLong_FromLong, PyObject*, long)                                                \
  _(PyLong_FromLongLong, PyObject*, long long)                                       \
  _(PyLong_FromUnsignedLongLong, PyObject*, unsigned long long)                      \
  _(PyLong_FromVoidPtr, PyObject*, void*)                                            \
  _(PyModule_GetDict, PyObject*, PyObject*)                                          \
  _(PyModule_New, PyObject*, const char*)                                            \
  _(PyObject_Call, PyObject*, PyObject*, PyObject*, PyObject*)                       \
  _(PyObject_CallFunctionObjArgs, PyObject*, PyObject*, ...)                         \
  _(PyObject_GetAttr, PyObject*, PyObject*, PyObject*)                               \
  _(PyObject_GetAttrString, PyObject*, PyObject*, const char*)                       \
  _(PyObject_GetItem, PyObject*, PyObject*, PyObject*)                               \
  _(PyObject_GetIter, PyObject*, PyObject*)                                          \
  _(PyObject_HasAttr, int, PyObject*, PyObject*)                                     \
  _(PyObject_HasAttrString, int, PyObject*, const char*)                             \
  _(PyObject_Hash, Py_ssize_t, PyObject*)                                            \
  _(PyObject_IsInstance, int, PyObject*, PyObject*)                                  \
  _(PyObject_IsTrue, int, PyObject*)                                                 \
  _(PyObject_Repr, PyObject*, PyObject*)                                             \
  _(PyObject_RichCompareBool, int, PyObject*, PyObject*, int)                        \
  _(PyObject_SetAttr, int, PyObject*, PyObject*, PyObject*)                          \
  _(PyObject_SetAttrString, int, PyObject*, const char*, PyObject*)                  \
  _(PyObject_SetItem, int, PyObject*, PyObject*, PyObject*)                          \
  _(PyObject_Size, Py_ssize_t, PyObject*)                                            \
  _(PyObject_Str, PyObject*, PyObject*)                                              \
  _(PySequence_Check, int, PyObject*)                                                \
  _(PySequence_Contains, int, PyObject*, PyObject*)                                  \
  _(PySet_Add, int, PyObject*, PyObject*)                                            \
  _(PyTuple_GetItem, PyObject*, PyObject*, Py_ssize_t)                               \
  _(PyTuple_GetSlice, PyObject*, PyObject*, Py_ssize_t, Py_ssize_t)                  \
  _(PyTuple_New, PyObject*, Py_ssize_t)                                              \
  _(PyTuple_SetItem, int, PyObject*, Py_ssize_t, PyObject*)                          \
  _(PyTuple_Size, Py_ssize_t, PyObject*)                                             \
  _(PyUnicode_AsUTF8AndSize, const char*, PyObject*, Py_ssize_t*)                    \
  _(PyUnicode_FromString, PyObject*, const char*)                                    \
  _(PyUnicode_FromStringAndSize, PyObject*, const char*, Py_ssize_t)
#define KW_FOR_EACH_PYTHON_EXCEPTION(_)                                                      \
  _(PyExc_ArithmeticError) _(PyExc_AssertionError) _(PyExc_AttributeError)                   \
  _(PyExc_BaseException) _(PyExc_BufferError) _(PyExc_DeprecationWarning) _(PyExc_Exception) \
  _(PyExc_FileNotFoundError) _(PyExc_FutureWarning) _(PyExc_ImportError) _(PyExc_IndexError) \
  _(PyExc_IOError) _(PyExc_KeyboardInterrupt) _(PyExc_KeyError) _(PyExc_LookupError)         \
  _(PyExc_MemoryError) _(PyExc_ModuleNotFoundError) _(PyExc_NotImplementedError)             \
  _(PyExc_OSError) _(PyExc_OverflowError) _(PyExc_RuntimeError) _(PyExc_RuntimeWarning)      \
  _(PyExc_StopIteration) _(PyExc_SystemError) _(PyExc_TimeoutError) _(PyExc_TypeError)       \
  _(PyExc_UserWarning) _(PyExc_ValueError) _(PyExc_Warning) _(PyExc_ZeroDivisionError)
// clang-format on

// The build compiles src/objects/ only for a library that needs a symbol in this namespace.
#pragma GCC visibility push(hidden)
namespace pybind11::c_api {
#define KW_DECLARE_FUNCTION(name, result, ...) extern result (*name)(__VA_ARGS__);
#define KW_DECLARE_EXCEPTION(name) extern PyObject* name;
KW_FOR_EACH_PYTHON_FUNCTION(KW_DECLARE_FUNCTION)
KW_FOR_EACH_PYTHON_EXCEPTION(KW_DECLARE_EXCEPTION)
#undef KW_DECLARE_FUNCTION
#undef KW_DECLARE_EXCEPTION
extern PyObject *Py_None, *Py_True, *Py_False, *Py_NotImplemented;
enum { Py_LT, Py_LE, Py_EQ, Py_NE, Py_GT, Py_GE };
}  // namespace pybind11::c_api
#pragma GCC visibility pop
using namespace pybind11::c_api;

#define Py_INCREF(object) Py_IncRef(object)
#define Py_DECREF(object) Py_DecRef(object)
#define Py_XINCREF(object) Py_IncRef(object)
#define Py_XDECREF(object) Py_DecRef(object)
#define Py_BEGIN_ALLOW_THREADS \
  {                            \
    PyThreadState* _save = PyEval_SaveThread();
#define Py_END_ALLOW_THREADS   \
  PyEval_RestoreThread(_save); \
  }

// The rest compiles the empty module that a TORCH_LIBRARY fork defines so that it can be imported.
// The wheel's loader replaces that module, so its PyInit function is never called.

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
