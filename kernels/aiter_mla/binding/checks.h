// AITER's launchers trust their arguments. These checks come first, and ask for a GPU last, so
// that every other one can be tested without one.
#pragma once

#include <kernel_wheels/arguments.h>

#include <optional>

namespace aiter_mla {

using namespace kernel_wheels::arguments;

constexpr int64_t kKeyWidth = 576;
constexpr int64_t kValueWidth = 512;

inline bool is_fp8(const at::Tensor& tensor) {
  return tensor.scalar_type() == at::kFloat8_e4m3fn || tensor.scalar_type() == at::kFloat8_e4m3fnuz;
}

inline void require_dense(const at::Tensor& tensor, const char* name) {
  TORCH_CHECK_VALUE(is_dense_and_aligned(tensor), name, " must be contiguous and 16-byte aligned");
}

inline void require_buffer(const at::Tensor& tensor, const char* name, at::Device device,
                           at::ScalarType dtype, std::initializer_list<Extent> shape) {
  require_tensor(tensor, name, device, dtype, shape);
  TORCH_CHECK_VALUE(tensor.is_contiguous(), name, " must be contiguous");
}

inline void require_indices(const at::Tensor& tensor, const char* name, at::Device device,
                            std::initializer_list<Extent> shape) {
  require_buffer(tensor, name, device, at::kInt, shape);
}

inline const at::Tensor& required(const std::optional<at::Tensor>& tensor, const char* name,
                                  const char* when) {
  TORCH_CHECK_VALUE(tensor, name, " must be given ", when);
  return *tensor;
}

}  // namespace aiter_mla
