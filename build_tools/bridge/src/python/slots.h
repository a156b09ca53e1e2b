// Moves converted Python objects to and from the slots of an operator's stack.
#pragma once

#include <kernel_wheels/boxing.h>

#include "../abi.h"
#include "hooks.h"

namespace kernel_wheels {

inline AtenTensorHandle embedded_handle(Object tensor) {
  return reinterpret_cast<AtenTensorHandle>(static_cast<char*>(tensor) + hooks->tensor_offset);
}

inline AtenTensorHandle new_handle_of(Object tensor) {
  hooks->require_tensor_conversion();
  AtenTensorHandle handle;
  if (is_none(tensor)) {
    KW_SHIM(aoti_torch_new_uninitialized_tensor, &handle);
  } else if (hooks->from_object) {
    KW_SHIM(hooks->from_object, tensor, &handle);
  } else {
    KW_SHIM(aoti_torch_new_tensor_handle, embedded_handle(tensor), &handle);
  }
  return handle;
}

// torch has one object for each dtype, layout and memory format, and never frees it.
class EnumValues {
 public:
  static EnumValues& of(const ValueType& type) {
    static EnumValues all[3];
    return all[type.kind - ValueType::Dtype];
  }

  // Or -1 if only Python can tell.
  int known_code_of(Object value) const {
    for (size_t code = 0; code < std::size(seen_); ++code) {
      if (seen_[code].load(std::memory_order_relaxed) == value) return code;
    }
    return -1;
  }

  StableIValue code_of(Object value) {
    if (const int known = known_code_of(value); known >= 0) return known;
    const StableIValue code = python().PyLong_AsLongLong(call_python(hooks->enum_code, value));
    remember(code, value);
    return code;
  }

  Ref value_of(StableIValue code, const ValueType& type) {
    if (const Object seen = code < std::size(seen_) ? seen_[code].load() : nullptr) {
      return Ref::borrowed(seen);
    }
    Ref value = call_python(hooks->enum_value, hooks->class_of(type), python_int(code));
    remember(code, value);
    return value;
  }

 private:
  void remember(StableIValue code, Object value) {
    if (code < std::size(seen_)) seen_[code] = value;
  }

  std::atomic<Object> seen_[64] = {};
};

inline c10::Device unwrap_device(Object device) {
  if (!hooks->wrap_device) return std::string(text_of(Ref(python().PyObject_Str(device))));
  return *reinterpret_cast<c10::Device*>(static_cast<char*>(device) + hooks->tensor_offset);
}

#ifdef KERNEL_WHEELS_LIBTORCH
inline StableIValue scalar_to_slot(Object) { fail("an operator cannot take a Scalar"); }
inline Ref scalar_from_slot(StableIValue) { fail("an operator cannot return a Scalar"); }
#else
StableIValue scalar_to_slot(Object number);
Ref scalar_from_slot(StableIValue slot);
#endif

inline StableIValue to_slot(Object object, const ValueType& type) {
  const Python& py = python();
  switch (type.kind) {
    case ValueType::Bool:
      return py.PyObject_IsTrue(object);
    case ValueType::Signed:
      return py.PyLong_AsLongLong(object);
    case ValueType::Unsigned:
      return py.PyLong_AsUnsignedLongLong(object);
    case ValueType::Float:
      return Box<double>::box(py.PyFloat_AsDouble(object));
    case ValueType::String:
      return Box<std::string>::box(text_of(object));
    case ValueType::Tensor:
      return reinterpret_cast<StableIValue>(new_handle_of(object));
    case ValueType::Dtype:
    case ValueType::Layout:
    case ValueType::MemoryFormat:
      return EnumValues::of(type).code_of(object);
    case ValueType::Device:
      return Box<c10::Device>::box(unwrap_device(object));
    case ValueType::Generator:
      return reinterpret_cast<StableIValue>(Ref::borrowed(object).release());
    case ValueType::Scalar:
      return scalar_to_slot(object);
    case ValueType::Optional:
      if (is_none(object)) return 0;
      return reinterpret_cast<StableIValue>(new StableIValue(to_slot(object, *type.item)));
    default:
      std::vector<StableIValue> items(py.PyList_Size(object));
      for (size_t i = 0; i < items.size(); ++i) {
        items[i] = to_slot(py.PyList_GetItem(object, i), *type.item);
      }
      return box_list(items);
  }
}

inline Ref tensor_from_slot(StableIValue slot) {
  const TensorResult result(slot);
  if (!result.tensor().defined()) return Ref::none();
  const AtenTensorHandle handle = result.handle();
  if (result.is_lent()) {
    return Ref::borrowed(reinterpret_cast<char*>(handle) - hooks->tensor_offset);
  }
  hooks->require_tensor_conversion();
  if (hooks->wrap) return Ref((result.is_only_owner() ? hooks->wrap_moved : hooks->wrap)(handle));
  Object object;
  KW_SHIM(hooks->to_object, handle, nullptr, &object);
  return Ref(object);
}

// Frees a slot that will not be converted, because an earlier one failed.
inline void discard_slot(StableIValue slot, const ValueType& type) {
  Unboxing unused;
  if (type.kind == ValueType::Tensor) take_tensor(slot);
  if (type.kind == ValueType::String) Box<std::string>::unbox(slot, unused);
  if (type.kind == ValueType::Generator) python().Py_DecRef(reinterpret_cast<Object>(slot));
  if (type.kind == ValueType::Scalar) delete reinterpret_cast<c10::Scalar*>(slot);
  if (type.kind == ValueType::Optional && slot) {
    discard_slot(*std::unique_ptr<StableIValue>(reinterpret_cast<StableIValue*>(slot)), *type.item);
  }
  if (!type.is_list()) return;
  for (StableIValue item : unbox_list(slot)) discard_slot(item, *type.item);
}

inline Ref from_slot(StableIValue slot, const ValueType& type);

template <typename TypeAt>
Ref list_from_slots(const StableIValue* slots, size_t count, TypeAt type_at) {
  size_t next = 0;
  try {
    Ref list(python().PyList_New(0));
    while (next < count) {
      const size_t at = next++;
      append_to(list, from_slot(slots[at], type_at(at)));
    }
    return list;
  } catch (const PythonError&) {
    for (; next < count; ++next) discard_slot(slots[next], type_at(next));
    throw;
  }
}

// Frees the slot.
inline Ref from_slot(StableIValue slot, const ValueType& type) {
  const Python& py = python();
  Unboxing unused;
  switch (type.kind) {
    case ValueType::Bool:
      return Ref(py.PyBool_FromLong(Box<bool>::unbox(slot, unused)));
    case ValueType::Signed:
      return python_int(static_cast<int64_t>(slot));
    case ValueType::Unsigned:
      return Ref(py.PyLong_FromUnsignedLongLong(slot));
    case ValueType::Float:
      return Ref(py.PyFloat_FromDouble(Box<double>::unbox(slot, unused)));
    case ValueType::String:
      return python_text(Box<std::string>::unbox(slot, unused));
    case ValueType::Tensor:
      return tensor_from_slot(slot);
    case ValueType::Dtype:
    case ValueType::Layout:
    case ValueType::MemoryFormat:
      return EnumValues::of(type).value_of(slot, type);
    case ValueType::Device: {
      const c10::Device device = Box<c10::Device>::unbox(slot, unused);
      if (hooks->wrap_device) return Ref(hooks->wrap_device(device));
      return call_python(hooks->class_of(type), python_text(device.str()));
    }
    case ValueType::Generator:
      return Ref(reinterpret_cast<Object>(slot));
    case ValueType::Scalar:
      return scalar_from_slot(slot);
    case ValueType::Optional: {
      const std::unique_ptr<StableIValue> held(reinterpret_cast<StableIValue*>(slot));
      return held ? from_slot(*held, *type.item) : Ref::none();
    }
    default:
      const std::vector<StableIValue> items = unbox_list(slot);
      Ref list = list_from_slots(items.data(), items.size(), [&](size_t) { return *type.item; });
      return type.kind == ValueType::IntArrayRef ? Ref(py.PySequence_Tuple(list)) : std::move(list);
  }
}

}  // namespace kernel_wheels
