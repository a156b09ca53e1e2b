// Helpers with which the bridge's own sources call torch.
#pragma once

#include <kernel_wheels/boxing.h>

#define KW_SHIM(function, ...) ::kernel_wheels::check_shim(function(__VA_ARGS__), #function)

namespace kernel_wheels {

// Runs an ATen operator that returns one tensor. Every argument of its schema must be given.
template <typename... A>
at::Tensor call_aten(const char* name, const char* overload, const A&... arguments) {
  StableIValue stack[] = {BoxOf<A>::give(arguments)...};
  check_shim(torch_call_dispatcher(name, overload, stack, TORCH_TARGET_VERSION), name);
  return at::Tensor(reinterpret_cast<AtenTensorHandle>(stack[0]));
}

// Throws unless the running torch numbers its dtypes, devices and layouts as our headers do.
void check_enum_codes();

}  // namespace kernel_wheels
