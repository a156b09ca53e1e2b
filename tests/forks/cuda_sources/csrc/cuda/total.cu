#include <ATen/cuda/CUDAContext.h>
#include <ATen/cuda/CUDAUtils.h>
#include <c10/cuda/CUDAGuard.h>
#include <demo/launch.cuh>

#include <ATen/cuda/Atomic.cuh>

#include "total.h"

template <typename T>
__global__ void add_all(at::PackedTensorAccessor32<T, 1, at::RestrictPtrTraits> x, T* sum) {
  const int i = std::min<int>(blockIdx.x * kThreads + threadIdx.x, x.size(0));
  if (i < x.size(0)) gpuAtomicAdd(sum, x[i]);
}

at::Tensor total(const at::Tensor& x) {
  const c10::cuda::CUDAGuard guard(x.device());
  const cudaStream_t stream = at::cuda::getCurrentCUDAStream();
  at::Tensor sum = at::zeros({}, x.options());
  AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, x.scalar_type(), "total", [&] {
    add_all<scalar_t><<<blocks_for(x.numel()),
                        kThreads, 0, stream>>>(
        x.packed_accessor32<scalar_t, 1, at::RestrictPtrTraits>(), sum.data_ptr<scalar_t>());
  });
  C10_CUDA_CHECK(cudaGetLastError());
  return sum;
}
