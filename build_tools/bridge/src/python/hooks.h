// The objects and functions of the running torch that the loader passes in. runtime/_hooks.py has
// the same fields in the same order, and keeps them alive.
#pragma once

#include <kernel_wheels/boxing.h>

#include "api.h"

namespace kernel_wheels {

inline bool is_enum(const ValueType& type) {
  return type.kind >= ValueType::Dtype && type.kind <= ValueType::MemoryFormat;
}

struct TorchHooks {
  Object tensor_type;
  Object parameter_type;
  Object error_types;     // in the order of ErrorKind
  Object symbolic_types;  // torch.SymInt and the like
  Object concrete;        // (object) -> the value of a symbolic number, or else the object
  Object is_numpy_bool;   // (object)
  Object is_iterable;     // (object): whether pybind accepts it for a std::vector
  Object is_plain_class;  // (subclass of Tensor): whether it overrides no dispatch hook
  Object is_tracing;      // (): whether calls are being traced
  Object enum_code;       // (dtype, layout or memory format) -> int
  Object enum_value;      // (its class, int) -> the reverse
  Object value_types[5];  // torch.dtype to torch.Generator, in ValueType's order
  void* torch_library;    // from dlopen

  // These are null if direct calls are not possible.
  // If one of these is true in the calling thread, the call must go through the dispatcher.
  bool (*has_function_mode)();
  bool (*is_profiling)();
  bool (*includes_key)(uint16_t);
  uint16_t intercepting_keys[3];
  Object needs_dispatcher;  // (): the same check in Python, if the three above are null

  // These are null if tensors cannot be converted. From torch 2.14, the shim has the first two.
  AOTITorchError (*from_object)(Object, AtenTensorHandle*);
  AOTITorchError (*to_object)(AtenTensorHandle, Object, Object*);
  // Tested versions keep the tensor at this offset in its Python object, and export `wrap`.
  size_t tensor_offset;
  Object (*wrap)(AtenTensorHandle);
  Object (*wrap_moved)(AtenTensorHandle);  // it may take the handle's reference
  // If this is not null, a torch.device has its value at `tensor_offset` too.
  Object (*wrap_device)(const c10::Device&);

  bool allows_direct_calls() const { return needs_dispatcher; }
  void require_tensor_conversion() const {
    if (!from_object && !wrap) fail("this torch has no way to pass a tensor to or from Python");
  }
  Object class_of(const ValueType& type) const { return value_types[type.kind - ValueType::Dtype]; }
  // Whether the library may call the C++ functions of libtorch that it knows.
  bool is_tested_release() const { return includes_key; }
  void* find_in_torch(const char* symbol) const { return dlsym(torch_library, symbol); }
};

inline const TorchHooks* hooks = nullptr;

}  // namespace kernel_wheels
