// For direct calls: moves converted Python objects to and from the slots of an operator's stack.
#pragma once

#include <kernel_wheels/boxing.h>

#include "hooks.h"

namespace kernel_wheels {

using OwnedHandle = std::unique_ptr<AtenTensorOpaque, AOTITorchError (*)(AtenTensorHandle)>;

inline OwnedHandle owning(AtenTensorHandle handle) {
  return {handle, aoti_torch_delete_tensor_object};
}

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

// Whether the dispatcher would pass this tensor straight to our kernel. runtime/_functions.py lists
// the dispatch keys that such a tensor can have.
inline bool is_plain_tensor(Object object) {
  const Object type = type_of(object);
  if (type != hooks->tensor_type && type != hooks->parameter_type &&
      !call_is_true(hooks->is_plain_class, type)) {
    return false;
  }
  const OwnedHandle owned = owning(hooks->from_object ? new_handle_of(object) : nullptr);
  const AtenTensorHandle tensor = owned ? owned.get() : embedded_handle(object);
  int32_t device, layout;
  KW_SHIM(aoti_torch_get_device_type, tensor, &device);
  KW_SHIM(aoti_torch_get_layout, tensor, &layout);
#if defined(KERNEL_WHEELS_BACKEND_ASCEND)
  constexpr auto own_device = c10::kPrivateUse1;
#elif defined(KERNEL_WHEELS_BACKEND_CPU)
  constexpr auto own_device = c10::kCPU;
#else
  constexpr auto own_device = c10::kCUDA;
#endif
  return layout == static_cast<int32_t>(c10::kStrided) &&
         (device == static_cast<int32_t>(own_device) || device == static_cast<int32_t>(c10::kCPU));
}

inline bool has_only_plain_tensors(Object object, const ValueType& type) {
  if (type.innermost().kind != ValueType::Tensor || is_none(object)) return true;
  if (type.kind == ValueType::Tensor) return is_plain_tensor(object);
  if (type.kind == ValueType::Optional) return has_only_plain_tensors(object, *type.item);
  for (ptrdiff_t i = 0; i < python().PyList_Size(object); ++i) {
    if (!has_only_plain_tensors(python().PyList_GetItem(object, i), *type.item)) return false;
  }
  return true;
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
      return py.PyLong_AsLongLong(call_python(hooks->enum_code, object));
    case ValueType::Device:
      return Box<c10::Device>::box(std::string(text_of(Ref(py.PyObject_Str(object)))));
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
  const OwnedHandle tensor = owning(reinterpret_cast<AtenTensorHandle>(slot));
  bool is_defined;
  KW_SHIM(aoti_torch_is_defined, tensor.get(), &is_defined);
  if (!is_defined) return Ref::none();
  hooks->require_tensor_conversion();
  if (!hooks->to_object) return Ref(hooks->wrap(tensor.get()));
  Object object;
  KW_SHIM(hooks->to_object, tensor.get(), nullptr, &object);
  return Ref(object);
}

// Frees a slot that will not be converted, because an earlier one failed.
inline void discard_slot(StableIValue slot, const ValueType& type) {
  Unboxing unused;
  if (type.kind == ValueType::Tensor) owning(reinterpret_cast<AtenTensorHandle>(slot));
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
      return call_python(hooks->enum_value, hooks->class_of(type), python_int(slot));
    case ValueType::Device:
      return call_python(hooks->class_of(type),
                         python_text(Box<c10::Device>::unbox(slot, unused).str()));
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
