// The little of CPython's stable ABI that a direct call uses. It is looked up in the running
// process, so the library imports no Python symbol.
#pragma once

#include <dlfcn.h>
#include <kernel_wheels/failure.h>

namespace kernel_wheels {

using Object = void*;

struct Python {
  template <typename T>
  static T* find(const char* name) {
    void* found = dlsym(RTLD_DEFAULT, name);
    if (!found) fail("this process has no ", name);
    return reinterpret_cast<T*>(found);
  }

#define KW_PYTHON(name, ...) std::add_pointer_t<__VA_ARGS__> const name = find<__VA_ARGS__>(#name);
  KW_PYTHON(Py_IncRef, void(Object))
  KW_PYTHON(Py_DecRef, void(Object))
  KW_PYTHON(PyObject_Type, Object(Object))
  KW_PYTHON(PyObject_Size, ptrdiff_t(Object))
  KW_PYTHON(PyObject_IsTrue, int(Object))
  KW_PYTHON(PyObject_Call, Object(Object, Object, Object))
  KW_PYTHON(PyObject_CallFunctionObjArgs, Object(Object, ...))
  KW_PYTHON(PyCFunction_NewEx, Object(void*, Object, Object))
  KW_PYTHON(PyEval_SaveThread, void*())
  KW_PYTHON(PyEval_RestoreThread, void(void*))
  KW_PYTHON(PyErr_SetString, void(Object, const char*))
  KW_PYTHON(PyErr_Occurred, Object())
  KW_PYTHON(PyErr_Clear, void())
  KW_PYTHON(PyTuple_New, Object(ptrdiff_t))
  KW_PYTHON(PyTuple_Size, ptrdiff_t(Object))
  KW_PYTHON(PyTuple_GetItem, Object(Object, ptrdiff_t))
  KW_PYTHON(PyTuple_SetItem, int(Object, ptrdiff_t, Object))
  KW_PYTHON(PyList_New, Object(ptrdiff_t))
  KW_PYTHON(PyList_GetItem, Object(Object, ptrdiff_t))
  KW_PYTHON(PyList_SetItem, int(Object, ptrdiff_t, Object))
  KW_PYTHON(PySet_Size, ptrdiff_t(Object))
  KW_PYTHON(PyDict_Size, ptrdiff_t(Object))
  KW_PYTHON(PyDict_GetItem, Object(Object, Object))
  KW_PYTHON(PyLong_AsLongLong, long long(Object))
  KW_PYTHON(PyLong_FromLongLong, Object(long long))
  KW_PYTHON(PyFloat_AsDouble, double(Object))
  KW_PYTHON(PyFloat_FromDouble, Object(double))
  KW_PYTHON(PyBool_FromLong, Object(long))
  KW_PYTHON(PyUnicode_AsUTF8AndSize, const char*(Object, ptrdiff_t*))
  KW_PYTHON(PyUnicode_FromStringAndSize, Object(const char*, ptrdiff_t))
  KW_PYTHON(_Py_NoneStruct, void)
  KW_PYTHON(PyBool_Type, void)
  KW_PYTHON(PyLong_Type, void)
  KW_PYTHON(PyFloat_Type, void)
  KW_PYTHON(PyUnicode_Type, void)
  KW_PYTHON(PyTuple_Type, void)
  KW_PYTHON(PyList_Type, void)
  KW_PYTHON(PyExc_RuntimeError, Object)
  KW_PYTHON(PyExc_ValueError, Object)
  KW_PYTHON(PyExc_IndexError, Object)
  KW_PYTHON(PyExc_OverflowError, Object)
  KW_PYTHON(PyExc_MemoryError, Object)
#undef KW_PYTHON

  // Borrowed: an object keeps its type alive.
  Object type_of(Object object) const {
    Object type = PyObject_Type(object);
    Py_DecRef(type);
    return type;
  }

  Object none() const {
    Py_IncRef(_Py_NoneStruct);
    return _Py_NoneStruct;
  }

  // A call that fails counts as a yes, which sends the operator's call the ordinary way.
  bool says_yes(Object function, Object argument = nullptr) const {
    Object answer = PyObject_CallFunctionObjArgs(function, argument, nullptr);
    const bool yes = !answer || PyObject_IsTrue(answer) != 0;
    if (!answer) PyErr_Clear();
    Py_DecRef(answer);
    return yes;
  }
};

}  // namespace kernel_wheels
