#include <ATen/cuda/CUDAContext.h>
#include <c10/cuda/CUDAGuard.h>
#include <cutlass/epilogue/thread/activation.h>
#include <torch/all.h>
#include <torch/library.h>

namespace {

constexpr int kThreads = 256;

// One block a token. A row of `in` is the gate, and then the values.
template <typename scalar_t>
__global__ void silu_and_mul_kernel(const scalar_t* in, scalar_t* out, int64_t width) {
  const scalar_t* row = in + blockIdx.x * 2 * width;
  for (int64_t i = threadIdx.x; i < width; i += kThreads) {
    const float gate = cutlass::epilogue::thread::SiLu<float>()(float(row[i]));
    out[blockIdx.x * width + i] = gate * float(row[width + i]);
  }
}

at::Tensor silu_and_mul(const at::Tensor& x) {
  TORCH_CHECK(x.dim() == 2 && x.size(1) % 2 == 0, "x must be (tokens, 2 * width)");
  const c10::cuda::CUDAGuard guard(x.device());
  const at::Tensor in = x.contiguous();
  at::Tensor out = at::empty({x.size(0), x.size(1) / 2}, x.options());
  if (out.numel() == 0) return out;
  AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, x.scalar_type(), "silu_and_mul", [&] {
    silu_and_mul_kernel<<<x.size(0), kThreads, 0, at::cuda::getCurrentCUDAStream()>>>(
        in.const_data_ptr<scalar_t>(), out.data_ptr<scalar_t>(), out.size(1));
  });
  C10_CUDA_KERNEL_LAUNCH_CHECK();
  return out;
}

}  // namespace

TORCH_LIBRARY(engine, m) {
  m.def("silu_and_mul(Tensor x) -> Tensor");
  m.impl("silu_and_mul", torch::kCUDA, &silu_and_mul);
}
