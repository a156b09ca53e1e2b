// Calls through torch's dispatcher, and restores the values and exception classes that it changes.
#pragma once

#include <kernel_wheels/operator.h>

#include "../abi.h"
#include "errors.h"

namespace kernel_wheels {

inline Ref call_dispatcher(Object torch_operator, Object args, Object keywords) {
  const Python& py = python();
  std::optional<Failure> failure;
  const ScopedValue scoped_failure(dispatched_failure, &failure);
  const Object result = py.PyObject_Call(torch_operator, args, keywords);
  if (!result && failure && py.PyErr_ExceptionMatches(*py.PyExc_RuntimeError)) failure->raise();
  return Ref(result);
}

inline bool is_uint64(const ValueType& type) {
  return type.kind == ValueType::Unsigned && type.size == 8;
}

// Applies `change` to each value that is not a list or None. A dispatch mode may replace a result
// with an object of any type, which is left unchanged.
template <typename Change>
Ref map_values(Object object, const ValueType& type, Change change) {
  const Python& py = python();
  if (is_none(object)) return Ref::none();
  if (!type.item) return change(object, type);
  if (type.kind == ValueType::Optional) return map_values(object, *type.item, change);
  if (!is_instance(object, py.PyList_Type)) return Ref::borrowed(object);
  Ref list(py.PyList_New(0));
  for (ptrdiff_t i = 0; i < py.PyList_Size(object); ++i) {
    append_to(list, map_values(py.PyList_GetItem(object, i), *type.item, change));
  }
  return type.kind == ValueType::IntArrayRef ? Ref(py.PySequence_Tuple(list)) : std::move(list);
}

// See unsigned_values_wrap. A trace would keep the negative number, so tracing is an error.
inline Ref to_dispatcher(const Operator& op, Object object, const ValueType& type) {
  if (!is_uint64(type.innermost())) return Ref::borrowed(object);
  return map_values(object, type, [&](Object value, const ValueType&) {
    const uint64_t number = python().PyLong_AsUnsignedLongLong(value);
    if (static_cast<int64_t>(number) < 0 && call_is_true(hooks->is_tracing)) {
      fail<NotImplementedError>(op.name, "() cannot be traced with the argument ", number,
                                ", because the largest int of an operator is 2**63 - 1");
    }
    return python_int(static_cast<int64_t>(number));
  });
}

// The dispatcher returns a dtype as its number, and every list as a `list`.
inline Ref from_dispatcher(Object object, const ValueType& type) {
  return map_values(object, type, [](Object value, const ValueType& inner) {
    const Python& py = python();
    if (type_of(value) != py.PyLong_Type) return Ref::borrowed(value);
    if (is_uint64(inner)) {
      const int64_t number = py.PyLong_AsLongLong(value);
      if (number == -1 && py.PyErr_Occurred()) throw PythonError();
      return Ref(py.PyLong_FromUnsignedLongLong(number));
    }
    return is_enum(inner) ? call_python(hooks->enum_value, hooks->class_of(inner), value)
                          : Ref::borrowed(value);
  });
}

inline Ref results_from_dispatcher(const Operator& op, Ref results) {
  const Python& py = python();
  const ptrdiff_t count = op.results.size();
  if (count == 1) return from_dispatcher(results, *op.results[0]);
  if (type_of(results) != py.PyTuple_Type || py.PyTuple_Size(results) != count) return results;
  Ref changed(py.PyTuple_New(count));
  for (ptrdiff_t i = 0; i < count; ++i) {
    Ref item = from_dispatcher(py.PyTuple_GetItem(results, i), *op.results[i]);
    py.PyTuple_SetItem(changed, i, item.release());
  }
  return changed;
}

}  // namespace kernel_wheels
