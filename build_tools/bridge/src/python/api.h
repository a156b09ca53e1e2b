// The part of CPython's stable ABI that the bridge uses. It is looked up in the running process,
// so the library imports no Python symbol.
#pragma once

#include <dlfcn.h>
#include <kernel_wheels/failure.h>

#include <memory>
#include <utility>

namespace kernel_wheels {

using Object = void*;

struct Python {
  template <typename T>
  static T* find(const char* name) {
    void* found = dlsym(RTLD_DEFAULT, name);
    if (!found) fail("the Python C API symbol ", name, " was not found in this process");
    return reinterpret_cast<T*>(found);
  }

#define KW_PYTHON(name, ...) std::add_pointer_t<__VA_ARGS__> const name = find<__VA_ARGS__>(#name);
  KW_PYTHON(Py_IsInitialized, int())
  KW_PYTHON(Py_IncRef, void(Object))
  KW_PYTHON(Py_DecRef, void(Object))
  KW_PYTHON(PyObject_Type, Object(Object))
  KW_PYTHON(PyObject_Str, Object(Object))
  KW_PYTHON(PyObject_IsTrue, int(Object))
  KW_PYTHON(PyObject_Call, Object(Object, Object, Object))
  KW_PYTHON(PyObject_CallFunctionObjArgs, Object(Object, ...))
  KW_PYTHON(PyObject_GetAttrString, Object(Object, const char*))
  KW_PYTHON(PyType_IsSubtype, int(Object, Object))
  KW_PYTHON(PyType_GetSlot, void*(Object, int))
  KW_PYTHON(PyCFunction_NewEx, Object(void*, Object, Object))
  KW_PYTHON(PyGILState_Ensure, int())
  KW_PYTHON(PyGILState_Release, void(int))
  KW_PYTHON(PyEval_SaveThread, void*())
  KW_PYTHON(PyEval_RestoreThread, void(void*))
  KW_PYTHON(PyErr_SetString, void(Object, const char*))
  KW_PYTHON(PyErr_Occurred, Object())
  KW_PYTHON(PyErr_ExceptionMatches, int(Object))
  KW_PYTHON(PyErr_Clear, void())
  KW_PYTHON(PySequence_Check, int(Object))
  KW_PYTHON(PySequence_Size, ptrdiff_t(Object))
  KW_PYTHON(PySequence_GetItem, Object(Object, ptrdiff_t))
  KW_PYTHON(PySequence_Tuple, Object(Object))
  KW_PYTHON(PyTuple_New, Object(ptrdiff_t))
  KW_PYTHON(PyTuple_Size, ptrdiff_t(Object))
  KW_PYTHON(PyTuple_GetItem, Object(Object, ptrdiff_t))
  KW_PYTHON(PyTuple_SetItem, int(Object, ptrdiff_t, Object))
  KW_PYTHON(PyList_New, Object(ptrdiff_t))
  KW_PYTHON(PyList_Size, ptrdiff_t(Object))
  KW_PYTHON(PyList_GetItem, Object(Object, ptrdiff_t))
  KW_PYTHON(PyList_Append, int(Object, Object))
  KW_PYTHON(PySet_Contains, int(Object, Object))
  KW_PYTHON(PyDict_New, Object())
  KW_PYTHON(PyDict_Size, ptrdiff_t(Object))
  KW_PYTHON(PyDict_GetItem, Object(Object, Object))
  KW_PYTHON(PyDict_SetItem, int(Object, Object, Object))
  KW_PYTHON(PyIndex_Check, int(Object))
  KW_PYTHON(PyNumber_Check, int(Object))
  KW_PYTHON(PyNumber_Long, Object(Object))
  KW_PYTHON(PyNumber_Float, Object(Object))
  KW_PYTHON(PyLong_AsLongLong, long long(Object))
  KW_PYTHON(PyLong_AsUnsignedLongLong, unsigned long long(Object))
  KW_PYTHON(PyLong_FromLongLong, Object(long long))
  KW_PYTHON(PyLong_FromUnsignedLongLong, Object(unsigned long long))
  KW_PYTHON(PyLong_AsVoidPtr, void*(Object))
  KW_PYTHON(PyLong_FromVoidPtr, Object(void*))
  KW_PYTHON(PyFloat_AsDouble, double(Object))
  KW_PYTHON(PyFloat_FromDouble, Object(double))
  KW_PYTHON(PyBool_FromLong, Object(long))
  KW_PYTHON(PyBytes_FromObject, Object(Object))
  KW_PYTHON(PyBytes_AsStringAndSize, int(Object, const char**, ptrdiff_t*))
  KW_PYTHON(PyUnicode_AsUTF8AndSize, const char*(Object, ptrdiff_t*))
  KW_PYTHON(PyUnicode_FromStringAndSize, Object(const char*, ptrdiff_t))
  KW_PYTHON(_Py_NoneStruct, void)
  KW_PYTHON(PyBool_Type, void)
  KW_PYTHON(PyLong_Type, void)
  KW_PYTHON(PyFloat_Type, void)
  KW_PYTHON(PyUnicode_Type, void)
  KW_PYTHON(PyBytes_Type, void)
  KW_PYTHON(PyByteArray_Type, void)
  KW_PYTHON(PyTuple_Type, void)
  KW_PYTHON(PyList_Type, void)
  KW_PYTHON(PyExc_RuntimeError, Object)
#undef KW_PYTHON
};

inline const Python& python() {
  static const Python functions;
  return functions;
}

struct MethodDefinition {  // a PyMethodDef
  const char* name;
  Object (*function)(Object, Object, Object);
  int flags = 0x1 | 0x2;  // METH_VARARGS | METH_KEYWORDS
  const char* doc = nullptr;
};

// An array on the stack, or on the heap for very long signatures.
template <typename T>
class SmallArray {
 public:
  explicit SmallArray(size_t count) : large_(count > kSmall ? new T[count] : nullptr) {}
  T* get() { return large_ ? large_.get() : small_; }

 private:
  static constexpr size_t kSmall = 24;
  T small_[kSmall];
  std::unique_ptr<T[]> large_;
};

// Thrown while Python's error indicator is set.
struct PythonError {};

// An owned reference.
class Ref {
 public:
  Ref() = default;
  // Takes the result of a Python C API function, which is null if the function raised.
  explicit Ref(Object owned) : object_(owned) {
    if (!owned) throw PythonError();
  }
  Ref(Ref&& other) : object_(other.release()) {}
  Ref& operator=(Ref&& other) {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Ref() noexcept(false) {  // a tensor's destructor may ask for the GIL; see HoldGil
    if (object_) python().Py_DecRef(object_);
  }

  static Ref borrowed(Object object) {
    python().Py_IncRef(object);
    return Ref(object);
  }
  static Ref none() { return borrowed(python()._Py_NoneStruct); }
  // Like the constructor, but clears the Python error and returns an empty Ref.
  static Ref or_empty(Object owned) {
    if (owned) return Ref(owned);
    python().PyErr_Clear();
    return {};
  }

  operator Object() const { return object_; }
  Object release() { return std::exchange(object_, nullptr); }

 private:
  Object object_ = nullptr;
};

// Borrowed: an object keeps its type alive.
inline Object type_of(Object object) { return Ref(python().PyObject_Type(object)); }

inline bool is_instance(Object object, Object type) {
  const Object own = type_of(object);
  return own == type || python().PyType_IsSubtype(own, type);
}

inline bool is_none(Object object) { return object == python()._Py_NoneStruct; }

inline Ref python_int(long long value) { return Ref(python().PyLong_FromLongLong(value)); }

inline Ref python_text(std::string_view text) {
  return Ref(python().PyUnicode_FromStringAndSize(text.data(), text.size()));
}

// The text of a str or bytes object, which must outlive the result.
inline std::string_view text_of(Object object) {
  const Python& py = python();
  const char* text = nullptr;
  ptrdiff_t length;
  if (is_instance(object, py.PyUnicode_Type)) {
    text = py.PyUnicode_AsUTF8AndSize(object, &length);
  } else {
    py.PyBytes_AsStringAndSize(object, &text, &length);
  }
  if (!text) throw PythonError();
  return {text, static_cast<size_t>(length)};
}

inline void append_to(Object list, Object item) {
  if (python().PyList_Append(list, item) != 0) throw PythonError();
}

template <typename... A>
Ref call_python(Object function, const A&... arguments) {
  return Ref(python().PyObject_CallFunctionObjArgs(function, static_cast<Object>(arguments)...,
                                                   static_cast<Object>(nullptr)));
}

template <typename... A>
bool call_is_true(Object function, const A&... arguments) {
  return python().PyObject_IsTrue(call_python(function, arguments...)) > 0;
}

}  // namespace kernel_wheels
