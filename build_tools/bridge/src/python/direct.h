// A direct call: when it is the same as one through the dispatcher, and how it is made.
#pragma once

#include <kernel_wheels/operator.h>

#include "convert.h"
#include "slots.h"

namespace kernel_wheels {

// Asking torch about each key is slow, so the answer stands until this thread's keys change.
__attribute__((noinline)) inline bool has_intercepting_key(ThreadState& thread) {
  for (uint16_t key : hooks->intercepting_keys) {
    if (hooks->includes_key(key)) return true;
  }
  if (!thread.dispatch_keys) {  // for a thread-local variable, dlsym gives this thread's address
    thread.dispatch_keys = static_cast<const ThreadState::DispatchKeys*>(
        hooks->find_in_torch("_ZN3c104impl26raw_local_dispatch_key_setE"));
  }
  if (thread.dispatch_keys) thread.keys_without_interception = *thread.dispatch_keys;
  return false;
}

// Whether a mode, a transform, a tracer or the profiler must see this thread's operators.
C10_ALWAYS_INLINE bool needs_dispatcher(ThreadState& thread) {
  if (C10_UNLIKELY(!hooks->is_tested_release())) {
    return !hooks->allows_direct_calls() || call_is_true(hooks->needs_dispatcher);
  }
  if (hooks->has_function_mode() || hooks->is_profiling()) return true;
  const bool has_same_keys =
      thread.dispatch_keys && *thread.dispatch_keys == thread.keys_without_interception;
  return C10_UNLIKELY(!has_same_keys) && has_intercepting_key(thread);
}

// runtime/_kernel_watch.py lists the dispatch keys that such a tensor can have.
C10_ALWAYS_INLINE bool is_strided_on_own_device(AtenTensorHandle tensor) {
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

inline bool has_torch_class(Object tensor) {
  return type_of(tensor) == hooks->tensor_type || type_of(tensor) == hooks->parameter_type;
}

// Whether the dispatcher would pass this tensor straight to our kernel.
inline bool is_plain_tensor(Object object) {
  if (!has_torch_class(object) && !call_is_true(hooks->is_plain_class, type_of(object))) {
    return false;
  }
  if (C10_LIKELY(!hooks->from_object)) return is_strided_on_own_device(embedded_handle(object));
  const std::unique_ptr<AtenTensorOpaque, AOTITorchError (*)(AtenTensorHandle)> owned(
      new_handle_of(object), aoti_torch_delete_tensor_object);
  return is_strided_on_own_device(owned.get());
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

// The items of a list or a tuple.
class Items {
 public:
  explicit Items(Object sequence)
      : sequence_(sequence), is_list_(type_of(sequence) == python().PyList_Type) {}
  ptrdiff_t size() const {
    return (is_list_ ? python().PyList_Size : python().PyTuple_Size)(sequence_);
  }
  Object operator[](ptrdiff_t i) const {
    return (is_list_ ? python().PyList_GetItem : python().PyTuple_GetItem)(sequence_, i);
  }

 private:
  Object sequence_;
  bool is_list_;
};

bool is_ready_list(Object object, const ValueType& type, bool implicit);

// The usual case: `convert` would accept the object and keep its value, and its tensors are plain.
// Neither this nor making its slot runs Python code. If it returns false, `convert` decides.
C10_ALWAYS_INLINE bool is_ready(Object object, const ValueType* type, bool implicit) {
  const Python& py = python();
  if (type->kind == ValueType::Optional) {
    if (is_none(object)) return true;
    type = type->item;
  }
  const Object own = type_of(object);
  if (type->kind == ValueType::Tensor) {
    if (!has_torch_class(object)) return false;
    return hooks->wrap ? is_strided_on_own_device(embedded_handle(object))
                       : is_plain_tensor(object);
  }
  if (own == py.PyLong_Type) {
    int overflow;
    const int64_t value = py.PyLong_AsLongLongAndOverflow(object, &overflow);
    if (overflow) return false;
    if (type->kind == ValueType::Float) return implicit;
    const bool is_unsigned = type->kind == ValueType::Unsigned && value >= 0;
    return (type->kind == ValueType::Signed || is_unsigned) && is_in_range(value, *type);
  }
  if (type->kind == ValueType::Float) return own == py.PyFloat_Type;
  if (type->kind == ValueType::Bool) return own == py.PyBool_Type;
  if (type->kind == ValueType::String) {
    return own == py.PyUnicode_Type &&
           (py.PyUnicode_AsUTF8AndSize(object, nullptr) || !raised_and_cleared());
  }
  if (type->is_list()) return is_ready_list(object, *type, implicit);
  if (type->kind == ValueType::Device) return own == hooks->class_of(*type);
  return is_enum(*type) && EnumValues::of(*type).known_code_of(object) >= 0;
}

inline bool is_ready_list(Object object, const ValueType& type, bool implicit) {
  const Python& py = python();
  if (type_of(object) != py.PyList_Type && type_of(object) != py.PyTuple_Type) return false;
  const Items items(object);
  const size_t count = items.size();
  const bool is_fixed = type.kind == ValueType::Array || type.kind == ValueType::Tuple;
  if (is_fixed && count != type.size) return false;
  for (size_t i = 0; i < count; ++i) {
    if (!is_ready(items[i], type.item, implicit)) return false;
  }
  return true;
}

// Makes the slots of a direct call's arguments. They borrow what `to_slot` would copy.
class Loans {
 public:
  explicit Loans(ThreadState& thread) : thread_(thread) {}
  Loans(const Loans&) = delete;
  C10_ALWAYS_INLINE ~Loans() noexcept(false) {  // see Ref
    for (size_t i = 0; i < count_; ++i) {
      end_loan(thread_, loans_[i].slot);
      python().Py_DecRef(loans_[i].tensor);
    }
  }

  // The object is converted, or ready.
  C10_ALWAYS_INLINE StableIValue slot_of(Object object, const ValueType& type) {
    const Python& py = python();
    if (type.kind == ValueType::Tensor && hooks->wrap && count_ < std::size(loans_)) {
      const StableIValue slot = lend_tensor(thread_, embedded_handle(object));
      py.Py_IncRef(object);  // it may be in a list, which another thread can change
      loans_[count_++] = {slot, object};
      return slot;
    }
    if (type.kind == ValueType::Signed) return py.PyLong_AsLongLong(object);
    if (type.kind == ValueType::Float) return Box<double>::box(py.PyFloat_AsDouble(object));
    if (type.kind == ValueType::Bool) return object == py._Py_TrueStruct;
    if (is_enum(type)) return EnumValues::of(type).code_of(object);
    if (type.kind == ValueType::Device) return Box<c10::Device>::box(unwrap_device(object));
    if (type.kind == ValueType::String) return own_slot(object);
    if (type.kind == ValueType::Optional && is_none(object)) return 0;
    return type.item ? container_slot(object, type) : to_slot(object, type);
  }

 private:
  __attribute__((noinline)) StableIValue container_slot(Object object, const ValueType& type) {
    if (type.kind == ValueType::Optional) {
      return reinterpret_cast<StableIValue>(new StableIValue(slot_of(object, *type.item)));
    }
    const Items items(object);
    auto slots = std::make_unique<std::vector<StableIValue>>(items.size());
    for (size_t i = 0; i < slots->size(); ++i) (*slots)[i] = slot_of(items[i], *type.item);
    return own_slot(slots.release());
  }

  struct Loan {
    StableIValue slot;
    Object tensor;
  };
  ThreadState& thread_;
  Loan loans_[32];  // any further tensor gets a handle of its own
  size_t count_ = 0;
};

inline Ref tuple_from_slots(const StableIValue* slots, const std::vector<const ValueType*>& types) {
  const auto type_at = [&](size_t i) -> const ValueType& { return *types[i]; };
  return Ref(python().PySequence_Tuple(list_from_slots(slots, types.size(), type_at)));
}

C10_ALWAYS_INLINE Ref call_directly(ThreadState& thread, const Operator& op, const Object* values) {
  const size_t arguments = op.arguments.size(), results = op.results.size();
  SmallArray<StableIValue> slots(std::max(arguments, results));
  StableIValue* stack = slots.get();
  Loans loans(thread);
  for (size_t i = 0; i < arguments; ++i) stack[i] = loans.slot_of(values[i], *op.arguments[i].type);
  start_call(thread);
  op.call(op, stack);
  if (results > 1) return tuple_from_slots(stack, op.results);
  if (results == 0) return Ref::none();
  const ValueType& type = *op.results[0];
  if (type.kind == ValueType::Signed) return python_int(stack[0]);
  if (type.kind == ValueType::Bool) return Ref(python().PyBool_FromLong(stack[0]));
  return type.kind == ValueType::Tensor ? tensor_from_slot(stack[0]) : from_slot(stack[0], type);
}

}  // namespace kernel_wheels
