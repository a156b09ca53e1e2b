// The few names of TVM's FFI that the vendored decode unit uses, on top of at::Tensor.
#pragma once

#include <ATen/cuda/CUDAContext.h>
#include <c10/cuda/CUDAGuard.h>

struct DLDevice {
  int device_id;
};

class TensorView : public at::Tensor {
 public:
  TensorView(const at::Tensor& tensor) : at::Tensor(tensor) {}
  DLDevice device() const { return {get_device()}; }
};

namespace ffi {
struct CUDADeviceGuard : c10::cuda::CUDAGuard {
  explicit CUDADeviceGuard(int index) : CUDAGuard(static_cast<c10::DeviceIndex>(index)) {}
};
}  // namespace ffi

inline cudaStream_t get_stream(DLDevice device) {
  return at::cuda::getCurrentCUDAStream(static_cast<c10::DeviceIndex>(device.device_id));
}

constexpr at::ScalarType dl_bfloat16 = at::kBFloat16;
constexpr at::ScalarType dl_float32 = at::kFloat;
constexpr at::ScalarType dl_float8_e4m3fn = at::kFloat8_e4m3fn;
constexpr at::ScalarType dl_int32 = at::kInt;
constexpr at::ScalarType dl_uint8 = at::kByte;

#define TVM_FFI_ICHECK CHECK
#define TVM_FFI_ICHECK_EQ TORCH_CHECK_EQ
#define TVM_FFI_ICHECK_GE TORCH_CHECK_GE
#define TVM_FFI_ICHECK_GT TORCH_CHECK_GT
#define TVM_FFI_ICHECK_LT TORCH_CHECK_LT
#define TVM_FFI_DLL_EXPORT_TYPED_FUNC(name, function) static_assert(true)

#define CHECK_CUDA(x) CHECK(x.is_cuda())
#define CHECK_DEVICE(a, b) CHECK(a.get_device() == b.get_device())
#define CHECK_DIM(rank, x) CHECK(x.dim() == rank)
#define CHECK_INPUT_TYPE(x, type) CHECK(x.scalar_type() == type)
#define CHECK_INPUT_AND_TYPE(x, type) \
  CHECK(x.is_cuda() && x.is_contiguous() && x.scalar_type() == type)
