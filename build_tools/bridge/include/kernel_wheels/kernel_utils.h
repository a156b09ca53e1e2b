// Grid-stride loops.
#pragma once

#include <kernel_wheels/cuda.h>

// The position is kept in 64 bits, so that the last step cannot overflow.
#define CUDA_KERNEL_LOOP_TYPE(i, n, Index)                                  \
  int64_t kw_position_##i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; \
  for (Index i = kw_position_##i; kw_position_##i < (n);                    \
       i = kw_position_##i += int64_t{blockDim.x} * gridDim.x)
#define CUDA_KERNEL_LOOP(i, n) CUDA_KERNEL_LOOP_TYPE(i, n, int)

KW_BEGIN(at::cuda::detail)

constexpr int CUDA_NUM_THREADS = 1024;

inline int GET_BLOCKS(int64_t count, int64_t threads = CUDA_NUM_THREADS) {
  TORCH_CHECK(count > 0, "CUDA kernel launch blocks must be positive, but got N=", count);
  const int64_t blocks = (count - 1) / threads + 1;
  TORCH_CHECK(blocks <= std::numeric_limits<int>::max(), "too many blocks for a CUDA launch");
  return static_cast<int>(blocks);
}

KW_END
