// Helpers that the bridge's own sources use to call torch.
#pragma once

#include "../abi.h"

namespace kernel_wheels {

// The low 64 bits of an integer Scalar, even if it is too large for `toLong`.
struct ScalarBits {
  static int64_t of(const c10::Scalar& number) { return number.integer_; }
};

inline bool is_narrow_float(c10::ScalarType dtype) {
  return c10::isFloatingType(dtype) && c10::elementSize(dtype) < 4;
}

// Returns a 0-dim CPU tensor.
at::Tensor as_tensor(const c10::Scalar& number);

// Runs an ATen operator that has one result. Every argument of its schema must be given, and none
// may be a Scalar, which the shim cannot pass.
template <typename R = at::Tensor, typename... A>
R call_aten(const char* name, const char* overload, const A&... arguments) {
  StableIValue stack[] = {BoxOf<A>::box(arguments)...};
  const AOTITorchError status = torch_call_dispatcher(name, overload, stack, TORCH_TARGET_VERSION);
  invalidate_cached_shapes();
  check_shim(status, name);
  Unboxing ignored;
  return Box<R>::unbox(stack[0], ignored);
}

}  // namespace kernel_wheels
