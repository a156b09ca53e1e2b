// FP8 batched matmul: checks the arguments and passes them to the vendored cuBLASLt call.
#include <ATen/cuda/CUDAContext.h>
#include <c10/cuda/CUDAGuard.h>

#include <flashinfer/gemm/bmm_fp8.cuh>
#include <limits>

#include <kernel_wheels/arguments.h>

#include "operators.h"

namespace hopper_fp8 {

using namespace kernel_wheels::arguments;

namespace {

constexpr int64_t kWorkspaceBytes = 32 << 20;  // what cuBLAS advises for Hopper

// One for each device, kept for the life of the process. The device must be current.
cublasLtHandle_t handle_of(c10::DeviceIndex index) {
  static std::mutex mutex;
  static std::array<cublasLtHandle_t, 128> handles{};
  const std::lock_guard<std::mutex> lock(mutex);
  if (!handles.at(index)) FLASHINFER_CUBLAS_CHECK(cublasLtCreate(&handles[index]));
  return handles[index];
}

// cuBLASLt returns "not supported" for a scale that is not 16-byte aligned, such as three of every
// four one-float slices of a buffer.
at::Tensor aligned_scale(const at::Tensor& scale) { return dense_and_aligned(scale); }

void require_fp8(const at::Tensor& matrices, const char* name) {
  const at::ScalarType dtype = matrices.scalar_type();
  TORCH_CHECK_VALUE(dtype == at::kFloat8_e4m3fn || dtype == at::kFloat8_e5m2, name,
                    " must have dtype Float8_e4m3fn or Float8_e5m2, not ", dtype);
}

template <typename AType, typename BType, typename OutType>
void multiply(const at::Tensor& A, const at::Tensor& B_transposed, const at::Tensor& A_scale,
              const at::Tensor& B_scale, const at::Tensor& out) {
  const at::Tensor workspace = out.new_empty({kWorkspaceBytes}, at::kByte);
  bool unused;
  // cuBLASLt is column-major, so compute the transposed product.
  const cublasStatus_t status = flashinfer::bmm_fp8::bmm_fp8_run_with_descriptor(
      workspace.data_ptr(), kWorkspaceBytes, static_cast<const BType*>(B_transposed.const_data_ptr()),
      static_cast<const AType*>(A.const_data_ptr()), static_cast<OutType*>(out.data_ptr()),
      out.size(0), out.size(2), out.size(1), A.size(2), B_scale.const_data_ptr<float>(),
      A_scale.const_data_ptr<float>(), static_cast<const OutType*>(nullptr),
      handle_of(out.get_device()), at::cuda::getCurrentCUDAStream(), out.get_device(), nullptr,
      &unused);
  TORCH_CHECK(status == CUBLAS_STATUS_SUCCESS, "bmm_fp8: cuBLASLt failed: ",
              cublasGetStatusString(status));
}

template <typename OutType>
auto multiplier_for(const at::Tensor& A, const at::Tensor& B) {
  if (A.scalar_type() == at::kFloat8_e5m2) return multiply<__nv_fp8_e5m2, __nv_fp8_e4m3, OutType>;
  if (B.scalar_type() == at::kFloat8_e5m2) return multiply<__nv_fp8_e4m3, __nv_fp8_e5m2, OutType>;
  return multiply<__nv_fp8_e4m3, __nv_fp8_e4m3, OutType>;
}

}  // namespace

at::Tensor bmm_fp8(const at::Tensor& A, const at::Tensor& B, const at::Tensor& A_scale,
                   const at::Tensor& B_scale, at::ScalarType dtype) {
  require_cuda(A, "A");
  require_fp8(A, "A");
  require_shape(A, "A", {"batch", "m", "k"});
  const int64_t batch = A.size(0), m = A.size(1), k = A.size(2);
  require_device(B, "B", A.device());
  require_fp8(B, "B");
  require_shape(B, "B", {batch, k, "n"});
  const int64_t n = B.size(2);
  TORCH_CHECK_VALUE(A.scalar_type() != at::kFloat8_e5m2 || B.scalar_type() != at::kFloat8_e5m2,
                    "A and B must not both have dtype Float8_e5m2");
  TORCH_CHECK_VALUE(k % 16 == 0, "A must have a multiple of 16 columns, not ", k);
  TORCH_CHECK_VALUE(n % 8 == 0, "B must have a multiple of 8 columns, not ", n);
  // The vendored code computes its strides in 32 bits.
  TORCH_CHECK_VALUE(std::max({batch, m * k, k * n, m * n}) <= std::numeric_limits<int>::max(),
                    "A, B and their product must have under 2^31 elements in each matrix");
  require_scale(A_scale, "A_scale", A.device());
  require_scale(B_scale, "B_scale", A.device());
  TORCH_CHECK_VALUE(dtype == at::kBFloat16 || dtype == at::kHalf,
                    "dtype must be BFloat16 or Half, not ", dtype);

  const c10::cuda::CUDAGuard guard(A.device());
  if (A.numel() == 0 || B.numel() == 0) return A.new_zeros({batch, m, n}, dtype);
  const at::Tensor out = A.new_empty({batch, m, n}, dtype);
  const auto run =
      dtype == at::kHalf ? multiplier_for<half>(A, B) : multiplier_for<__nv_bfloat16>(A, B);
  run(dense_and_aligned(A), dense_and_aligned(B.transpose(1, 2)), aligned_scale(A_scale),
      aligned_scale(B_scale), out);
  return out;
}

}  // namespace hopper_fp8
