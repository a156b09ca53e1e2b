// What the loader found in the running torch. runtime/_hooks.py has the same fields, and keeps
// them alive.
#pragma once

#include <kernel_wheels/value_type.h>

#include "api.h"

namespace kernel_wheels {

struct TorchHooks {
  Object tensor_type;
  Object parameter_type;
  Object value_types;      // torch.dtype, layout, memory_format and device, as ValueType has them
  Object error_types;      // in the order of ErrorKind
  Object concrete;         // (object) -> the number for a symbolic one, else the object
  Object is_numpy_bool;    // (object)
  Object is_iterable;      // (object): one of the kinds that pybind takes for a vector
  Object is_plain_class;   // (subclass of Tensor): it does not ask to see operators
  Object is_tracing;       // (): a call is being recorded, not run
  Object enum_code;        // (dtype, layout or memory format) -> int
  Object enum_value;       // (its class, int) -> the reverse
  Object registrations;    // the set in which torch.library notes each kernel that it registers

  // The rest is for direct calls, and is null if there can be none.
  // While one of these is true in the calling thread, something must see the operator.
  bool (*has_function_mode)();
  bool (*is_profiling)();
  bool (*includes_key)(uint16_t);
  uint16_t watching_keys[3];
  Object is_watched;  // (): asks the same through Python, where the three above are null
  // torch 2.14 has these two in its shim.
  AOTITorchError (*from_object)(Object, AtenTensorHandle*);
  AOTITorchError (*to_object)(AtenTensorHandle, Object, Object*);
  // Earlier ones keep the tensor at this offset in its object, and export this.
  size_t tensor_offset;
  Object (*wrap)(AtenTensorHandle);

  bool allows_direct_calls() const { return from_object || wrap; }
  Object class_of(const ValueType& type) const {
    return python().PyTuple_GetItem(value_types, type.kind - ValueType::Dtype);
  }
};

inline const TorchHooks* hooks = nullptr;

}  // namespace kernel_wheels
