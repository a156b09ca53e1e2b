// Argument checks for binding units. Each raises a ValueError that names the argument.
#pragma once

#include <ATen/ATen.h>

#include <cstdint>
#include <initializer_list>
#include <string>

namespace kernel_wheels::arguments {

// One dimension of an expected shape: a required size, or a name that matches any size.
struct Extent {
  Extent(int64_t size) : size(size) {}
  Extent(const char* name) : name(name) {}

  int64_t size = -1;
  const char* name = nullptr;
};

inline std::string shape_text(std::initializer_list<Extent> shape) {
  std::string text;
  for (const Extent& extent : shape) {
    text += text.empty() ? "" : ", ";
    text += extent.name ? extent.name : std::to_string(extent.size);
  }
  return "[" + text + "]";
}

inline void require_shape(const at::Tensor& tensor, const char* name,
                          std::initializer_list<Extent> shape) {
  const at::IntArrayRef sizes = tensor.sizes();
  bool fits = sizes.size() == shape.size();
  for (size_t i = 0; fits && i < sizes.size(); ++i) {
    fits = shape.begin()[i].name || shape.begin()[i].size == sizes[i];
  }
  TORCH_CHECK_VALUE(fits, name, " must have shape ", shape_text(shape), ", not ", sizes);
}

inline void require_dtype(const at::Tensor& tensor, const char* name, at::ScalarType dtype) {
  TORCH_CHECK_VALUE(tensor.scalar_type() == dtype, name, " must have dtype ", dtype, ", not ",
                    tensor.scalar_type());
}

inline void require_cuda(const at::Tensor& tensor, const char* name) {
  TORCH_CHECK_VALUE(tensor.is_cuda(), name, " must be on a GPU, not on ", tensor.device());
}

inline void require_device(const at::Tensor& tensor, const char* name, at::Device device) {
  TORCH_CHECK_VALUE(tensor.device() == device, name, " must be on ", device,
                    " like the first argument, not on ", tensor.device());
}

inline void require_tensor(const at::Tensor& tensor, const char* name, at::Device device,
                           at::ScalarType dtype, std::initializer_list<Extent> shape) {
  require_device(tensor, name, device);
  require_dtype(tensor, name, dtype);
  require_shape(tensor, name, shape);
}

inline void require_scale(const at::Tensor& scale, const char* name, at::Device device) {
  require_device(scale, name, device);
  require_dtype(scale, name, at::kFloat);
  TORCH_CHECK_VALUE(scale.numel() == 1, name, " must have one element, not shape ", scale.sizes());
}

inline bool is_dense_and_aligned(const at::Tensor& tensor) {
  return tensor.is_contiguous() && reinterpret_cast<uintptr_t>(tensor.const_data_ptr()) % 16 == 0;
}

// Returns the tensor itself if it is contiguous and aligned, or else a copy made on the current
// stream. It reads no element, so the host never waits for the device.
inline at::Tensor dense_and_aligned(const at::Tensor& tensor) {
  return is_dense_and_aligned(tensor) ? tensor : tensor.clone(at::MemoryFormat::Contiguous);
}

}  // namespace kernel_wheels::arguments
