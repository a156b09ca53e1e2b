#include <ATen/cuda/CUDAContext.h>
#include <c10/cuda/CUDAGuard.h>

#include "ops.h"

namespace {

constexpr int kWarp = 32;
constexpr int kThreads = 256;

// One warp a row.
template <typename scalar_t>
__global__ void rms_norm_kernel(const scalar_t* in, const scalar_t* gain, scalar_t* out,
                                int64_t rows, int64_t width, float eps) {
  using T = Wide<scalar_t>;
  for (int64_t start = blockIdx.x * width; start < rows * width; start += gridDim.x * width) {
    T squares = 0;
    for (int64_t i = threadIdx.x; i < width; i += kWarp) {
      squares += T(in[start + i]) * T(in[start + i]);
    }
    for (int step = kWarp / 2; step > 0; step /= 2) squares += __shfl_xor_sync(~0u, squares, step);
    const T scale = 1 / sqrt(squares / width + eps);
    for (int64_t i = threadIdx.x; i < width; i += kWarp) {
      out[start + i] = T(in[start + i]) * scale * (gain ? T(gain[i]) : T(1));
    }
  }
}

template <typename scalar_t>
__global__ void add_scaled_kernel(scalar_t* sum, const scalar_t* in, int64_t n, float alpha) {
  using T = Wide<scalar_t>;
  for (int64_t i = blockIdx.x * kThreads + threadIdx.x; i < n; i += gridDim.x * kThreads) {
    sum[i] = T(sum[i]) + alpha * T(in[i]);
  }
}

int blocks_for(int64_t work) {
  return std::min<int64_t>(work, 32 * at::cuda::getCurrentDeviceProperties()->multiProcessorCount);
}

}  // namespace

void rms_norm_cuda(const at::Tensor& x, const std::optional<at::Tensor>& weight, float eps,
                   at::Tensor& out) {
  const c10::cuda::CUDAGuard guard(x.device());
  const cudaStream_t stream = at::cuda::getCurrentCUDAStream();
  DISPATCH_FLOATS(x.scalar_type(), "rms_norm", [&] {
    rms_norm_kernel<<<blocks_for(x.size(0)), kWarp, 0, stream>>>(
        x.const_data_ptr<scalar_t>(), weight ? weight->const_data_ptr<scalar_t>() : nullptr,
        out.data_ptr<scalar_t>(), x.size(0), x.size(1), eps);
  });
  C10_CUDA_KERNEL_LAUNCH_CHECK();
}

void add_scaled_cuda(at::Tensor& y, const at::Tensor& x, float alpha) {
  const c10::cuda::CUDAGuard guard(x.device());
  const cudaStream_t stream = at::cuda::getCurrentCUDAStream();
  DISPATCH_FLOATS(x.scalar_type(), "add_scaled_", [&] {
    add_scaled_kernel<<<blocks_for((x.numel() + kThreads - 1) / kThreads), kThreads, 0, stream>>>(
        y.data_ptr<scalar_t>(), x.const_data_ptr<scalar_t>(), x.numel(), alpha);
  });
  C10_CUDA_KERNEL_LAUNCH_CHECK();
}
