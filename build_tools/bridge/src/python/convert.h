// Which Python objects pybind11 3.0 and torch accept for each C++ type.
//
// Each function returns a builtin object with the value that C++ will get, such as an `int` for a
// numpy integer, or null if the argument does not match. Without `implicit`, it accepts only what
// pybind accepts in its first pass over the overloads, which allows no implicit conversions.
#pragma once

#include "hooks.h"

namespace kernel_wheels {

inline Ref convert(Object object, const ValueType& type, bool implicit);

inline bool raised_and_cleared() {
  if (!python().PyErr_Occurred()) return false;
  python().PyErr_Clear();
  return true;
}

inline bool is_builtin_number(Object object) {
  const Python& py = python();
  const Object type = type_of(object);
  return type == py.PyLong_Type || type == py.PyFloat_Type || type == py.PyBool_Type;
}

inline Ref convert_bool(Object object, bool implicit) {
  const Python& py = python();
  if (type_of(object) == py.PyBool_Type) return Ref::borrowed(object);
  if (!implicit && (is_builtin_number(object) || !call_is_true(hooks->is_numpy_bool, object))) {
    return {};
  }
  constexpr int kBoolSlot = 9;  // Py_nb_bool: a length does not count as a truth value
  const auto truth =
      reinterpret_cast<int (*)(Object)>(py.PyType_GetSlot(type_of(object), kBoolSlot));
  const int value = truth ? truth(object) : -1;
  if (raised_and_cleared() || value < 0) return {};
  return Ref(py.PyBool_FromLong(value));
}

inline uint64_t max_value_of(const ValueType& integer) {
  return ~uint64_t{0} >> (64 - 8 * integer.size + (integer.kind == ValueType::Signed));
}

inline bool is_in_range(uint64_t bits, const ValueType& integer) {
  const bool is_negative = integer.kind == ValueType::Signed && static_cast<int64_t>(bits) < 0;
  return (is_negative ? ~bits : bits) <= max_value_of(integer);
}

inline Ref convert_integer(Object object, const ValueType& type, bool implicit) {
  const Python& py = python();
  const bool is_plain = type_of(object) == py.PyLong_Type;
  if (!is_plain && is_instance(object, py.PyFloat_Type)) return {};
  if (!is_plain && !implicit && !py.PyIndex_Check(object)) return {};
  const bool is_signed = type.kind == ValueType::Signed;
  const uint64_t bits =
      is_signed ? py.PyLong_AsLongLong(object) : py.PyLong_AsUnsignedLongLong(object);
  if (bits == ~uint64_t{0} && raised_and_cleared()) {
    if (!implicit || !py.PyNumber_Check(object)) return {};
    const Ref number = Ref::or_empty(py.PyNumber_Long(object));
    return number ? convert_integer(number, type, false) : Ref();
  }
  if (!is_in_range(bits, type)) return {};
  if (is_plain) return Ref::borrowed(object);
  return is_signed ? python_int(bits) : Ref(py.PyLong_FromUnsignedLongLong(bits));
}

inline Ref convert_float(Object object, bool implicit) {
  const Python& py = python();
  if (type_of(object) == py.PyFloat_Type) return Ref::borrowed(object);
  if (!implicit && !is_instance(object, py.PyFloat_Type)) return {};
  const double value = py.PyFloat_AsDouble(object);
  if (value != -1 || !raised_and_cleared()) return Ref(py.PyFloat_FromDouble(value));
  return py.PyNumber_Check(object) ? Ref::or_empty(py.PyNumber_Float(object)) : Ref();
}

// A symbolic number, as torch.compile traces with, must pick the same overload as its value.
inline Ref concrete(Object object) {
  const Python& py = python();
  if (is_builtin_number(object)) return Ref::borrowed(object);
  for (ptrdiff_t i = 0; i < py.PyTuple_Size(hooks->symbolic_types); ++i) {
    const Object symbolic = py.PyTuple_GetItem(hooks->symbolic_types, i);
    if (is_instance(object, symbolic)) return call_python(hooks->concrete, object);
  }
  return Ref::borrowed(object);
}

inline Ref convert_string(Object object) {
  const Python& py = python();
  if (is_instance(object, py.PyUnicode_Type)) {
    py.PyUnicode_AsUTF8AndSize(object, nullptr);
    return raised_and_cleared() ? Ref() : Ref::borrowed(object);
  }
  const bool is_bytes =
      is_instance(object, py.PyBytes_Type) || is_instance(object, py.PyByteArray_Type);
  return is_bytes ? Ref(py.PyBytes_FromObject(object)) : Ref();
}

// torch's rule, not pybind's: an int or a tensor, and nothing else that has `__index__`.
inline Ref convert_size(Object given, const ValueType& type) {
  const Python& py = python();
  const Ref object = concrete(given);
  const bool is_tensor = is_instance(object, hooks->tensor_type);
  if (!is_tensor && !is_instance(object, py.PyLong_Type)) return {};
  Ref size = convert_integer(Ref(py.PyNumber_Long(object)), type, false);
  if (!size) fail<ValueError>("a size does not fit int64");
  return size;
}

// Returns the object if it is a sequence, or else a tuple of the items that it yields.
inline Ref as_sequence(Object object, const ValueType& type, bool implicit) {
  const Python& py = python();
  if (is_instance(object, py.PyList_Type) || is_instance(object, py.PyTuple_Type)) {
    return Ref::borrowed(object);
  }
  if (type.kind == ValueType::IntArrayRef) return {};
  if (py.PySequence_Check(object)) {
    const bool is_text =
        is_instance(object, py.PyUnicode_Type) || is_instance(object, py.PyBytes_Type);
    return is_text && type.kind != ValueType::Tuple ? Ref() : Ref::borrowed(object);
  }
  const bool is_consumed =
      implicit && type.kind != ValueType::Tuple && call_is_true(hooks->is_iterable, object);
  return is_consumed ? Ref(py.PySequence_Tuple(object)) : Ref();
}

inline Ref convert_list(Object object, const ValueType& type, bool implicit) {
  const Python& py = python();
  const Ref sequence = as_sequence(object, type, implicit);
  if (!sequence) return {};
  const ptrdiff_t length = py.PySequence_Size(sequence);
  if (length < 0) throw PythonError();
  const bool is_fixed = type.kind == ValueType::Array || type.kind == ValueType::Tuple;
  if (is_fixed && static_cast<size_t>(length) != type.size) return {};
  Ref list(py.PyList_New(0));
  for (ptrdiff_t i = 0; i < length; ++i) {
    const Ref given(py.PySequence_GetItem(sequence, i));
    const Ref item = type.kind == ValueType::IntArrayRef ? convert_size(given, *type.item)
                                                         : convert(given, *type.item, implicit);
    if (!item) return {};
    append_to(list, item);
  }
  return list;
}

inline Ref convert(Object object, const ValueType& type, bool implicit) {
  switch (type.kind) {
    case ValueType::Bool:
      return convert_bool(concrete(object), implicit);
    case ValueType::Signed:
    case ValueType::Unsigned:
      return convert_integer(concrete(object), type, implicit);
    case ValueType::Float:
      return convert_float(concrete(object), implicit);
    case ValueType::String:
      return convert_string(object);
    case ValueType::Tensor:
      return is_instance(object, hooks->tensor_type) ? Ref::borrowed(object) : Ref();
    case ValueType::Optional:
      return is_none(object) ? Ref::none() : convert(object, *type.item, implicit);
    default:
      if (type.is_list()) return convert_list(object, type, implicit);
      return type_of(object) == hooks->class_of(type) ? Ref::borrowed(object) : Ref();
  }
}

}  // namespace kernel_wheels
