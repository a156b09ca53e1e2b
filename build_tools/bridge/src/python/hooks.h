// The objects and functions of the running torch that the loader passes in. runtime/_hooks.py has
// the same fields in the same order, and keeps them alive.
#pragma once

#include <kernel_wheels/value_type.h>

#include "api.h"

namespace kernel_wheels {

struct TorchHooks {
  Object tensor_type;
  Object parameter_type;
  Object value_types;     // torch.dtype to torch.Generator, in ValueType's order
  Object error_types;     // in the order of ErrorKind
  Object concrete;        // (object) -> the value of a symbolic number, or else the object
  Object is_numpy_bool;   // (object)
  Object is_iterable;     // (object): whether pybind accepts it for a std::vector
  Object is_plain_class;  // (subclass of Tensor): whether it overrides no dispatch hook
  Object is_tracing;      // (): whether calls are being traced
  Object enum_code;       // (dtype, layout or memory format) -> int
  Object enum_value;      // (its class, int) -> the reverse
  Object registrations;   // the set of all kernels that torch.library has registered

  // These are null if direct calls are not possible.
  // If one of these is true in the calling thread, the call must go through the dispatcher.
  bool (*has_function_mode)();
  bool (*is_profiling)();
  bool (*includes_key)(uint16_t);
  uint16_t intercepting_keys[3];
  Object needs_dispatcher;  // (): the same check in Python, if the three above are null

  // These are null if tensors cannot be converted. torch 2.14 has the first two in its shim.
  AOTITorchError (*from_object)(Object, AtenTensorHandle*);
  AOTITorchError (*to_object)(AtenTensorHandle, Object, Object*);
  // Earlier versions keep the tensor at this offset in its Python object, and export `wrap`.
  size_t tensor_offset;
  Object (*wrap)(AtenTensorHandle);

  bool allows_direct_calls() const { return needs_dispatcher; }
  void require_tensor_conversion() const {
    if (!from_object && !wrap) fail("this torch has no way to pass a tensor to or from Python");
  }
  Object class_of(const ValueType& type) const {
    return python().PyTuple_GetItem(value_types, type.kind - ValueType::Dtype);
  }
};

inline const TorchHooks* hooks = nullptr;

}  // namespace kernel_wheels
