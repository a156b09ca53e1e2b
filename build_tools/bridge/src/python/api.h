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

  // The members are looked up as the library loads, which must not throw. This reports a failure.
  static void require_all() {
    if (missing) find<void>(missing);
  }
  static void* find_or_note(const char* name) {
    void* found = dlsym(RTLD_DEFAULT, name);
    if (!found) missing = name;
    return found;
  }
  static inline const char* missing = nullptr;

#define KW_PYTHON(name, ...)                   \
  std::add_pointer_t<__VA_ARGS__> const name = \
      reinterpret_cast<decltype(name)>(find_or_note(#name));
  KW_PYTHON(Py_IsInitialized, int())
  KW_PYTHON(Py_IncRef, void(Object))
  KW_PYTHON(Py_DecRef, void(Object))
  KW_PYTHON(PyObject_Str, Object(Object))
  KW_PYTHON(PyObject_IsTrue, int(Object))
  KW_PYTHON(PyObject_Call, Object(Object, Object, Object))
  KW_PYTHON(PyObject_CallFunctionObjArgs, Object(Object, ...))
  KW_PYTHON(PyObject_GetAttrString, Object(Object, const char*))
  KW_PYTHON(PyType_IsSubtype, int(Object, Object))
  KW_PYTHON(PyType_GetSlot, void*(Object, int))
  KW_PYTHON(PyType_GenericAlloc, Object(Object, ptrdiff_t))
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
  KW_PYTHON(PyUnicode_Compare, int(Object, Object))
  KW_PYTHON(PyDict_New, Object())
  KW_PYTHON(PyDict_GetItem, Object(Object, Object))
  KW_PYTHON(PyDict_SetItem, int(Object, Object, Object))
  KW_PYTHON(PyIndex_Check, int(Object))
  KW_PYTHON(PyNumber_Check, int(Object))
  KW_PYTHON(PyNumber_Long, Object(Object))
  KW_PYTHON(PyNumber_Float, Object(Object))
  KW_PYTHON(PyLong_AsLongLong, long long(Object))
  KW_PYTHON(PyLong_AsLongLongAndOverflow, long long(Object, int*))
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
  KW_PYTHON(_Py_TrueStruct, void)
  KW_PYTHON(PyBool_Type, void)
  KW_PYTHON(PyLong_Type, void)
  KW_PYTHON(PyFloat_Type, void)
  KW_PYTHON(PyUnicode_Type, void)
  KW_PYTHON(PyBytes_Type, void)
  KW_PYTHON(PyByteArray_Type, void)
  KW_PYTHON(PyTuple_Type, void)
  KW_PYTHON(PyList_Type, void)
  KW_PYTHON(PyExc_RuntimeError, Object)
  KW_PYTHON(PyType_Type, void)
#undef KW_PYTHON

  // Where an object has its type: later in a Python without the GIL. The type of `type` is itself.
  const size_t type_offset = [this] {
    size_t word = 0;
    while (PyType_Type && static_cast<Object*>(PyType_Type)[word] != PyType_Type) ++word;
    return word * sizeof(Object);
  }();
};

extern const Python python_functions;
inline const Python& python() { return python_functions; }

// The arguments of a call by Python's vectorcall protocol.
struct Arguments {
  const Object* values;  // the positional ones, then one for each keyword
  ptrdiff_t positional;
  Object keywords;  // a tuple of their names, or null
};

template <int Flags, typename... Given>
struct BasicMethodDefinition {  // a PyMethodDef
  const char* name;
  Object (*function)(Object self, Given...);
  int flags = Flags | 0x2;  // METH_KEYWORDS
  const char* doc = nullptr;
};
using MethodDefinition = BasicMethodDefinition</* METH_VARARGS */ 0x1, Object, Object>;
using FastMethodDefinition =
    BasicMethodDefinition</* METH_FASTCALL */ 0x80, const Object*, ptrdiff_t, Object>;

// An array on the stack, or on the heap for very long signatures.
template <typename T>
class SmallArray {
 public:
  explicit SmallArray(size_t count)
      : items_(count > kSmall ? std::allocator<T>().allocate(count) : small_), count_(count) {
    std::uninitialized_default_construct_n(items_, count);
  }
  SmallArray(const SmallArray&) = delete;
  C10_ALWAYS_INLINE ~SmallArray() noexcept(std::is_nothrow_destructible_v<T>) {
    for (size_t i = 0; i < count_; ++i) items_[i].~T();
    if (count_ > kSmall) std::allocator<T>().deallocate(items_, count_);
  }
  T* get() { return items_; }

 private:
  static constexpr size_t kSmall = 32;
  union {
    T small_[kSmall];
  };
  T* items_;
  size_t count_;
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

  C10_ALWAYS_INLINE static Ref borrowed(Object object) {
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
inline Object type_of(Object object) {
  return *reinterpret_cast<Object*>(static_cast<char*>(object) + python().type_offset);
}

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

inline Ref positional_tuple(const Arguments& given) {
  Ref tuple(python().PyTuple_New(given.positional));
  for (ptrdiff_t i = 0; i < given.positional; ++i) {
    python().PyTuple_SetItem(tuple, i, Ref::borrowed(given.values[i]).release());
  }
  return tuple;
}

inline Ref keyword_dict(const Arguments& given) {
  const Python& py = python();
  Ref dict(py.PyDict_New());
  for (ptrdiff_t i = 0; given.keywords && i < py.PyTuple_Size(given.keywords); ++i) {
    const Object name = py.PyTuple_GetItem(given.keywords, i);
    if (py.PyDict_SetItem(dict, name, given.values[given.positional + i]) != 0) throw PythonError();
  }
  return dict;
}

inline Ref forward_call(Object function, const Arguments& given) {
  return Ref(python().PyObject_Call(function, positional_tuple(given), keyword_dict(given)));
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
