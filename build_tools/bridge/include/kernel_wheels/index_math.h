// Whether a kernel may index a tensor with 32-bit integers.
#pragma once

#include <kernel_wheels/aten.h>

KW_BEGIN(at::native)

inline bool canUse32BitIndexMath(const Tensor& tensor,
                                 int64_t limit = std::numeric_limits<int32_t>::max()) {
  int64_t last_offset = 0;
  for (int64_t dim = 0; dim < tensor.dim() && tensor.numel() > 0; ++dim) {
    last_offset += (tensor.size(dim) - 1) * tensor.stride(dim);
  }
  return std::max(tensor.numel(), last_offset) < limit;
}

KW_END
