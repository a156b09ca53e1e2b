// Functions that make tensors from memory and from C++ values, and namespace torch's factories.
#pragma once

#include <kernel_wheels/functions.h>

#include <functional>

KW_BEGIN(at)

// The tensor borrows `data`.
Tensor from_blob(void* data, IntArrayRef size, const TensorOptions& options = {});
Tensor from_blob(void* data, IntArrayRef size, IntArrayRef stride,
                 const TensorOptions& options = {});
// `deleter` gets `data` when the last tensor that uses this memory is gone.
Tensor from_blob(void* data, IntArrayRef size, const std::function<void(void*)>& deleter,
                 const TensorOptions& options = {});
Tensor from_blob(void* data, IntArrayRef size, IntArrayRef stride,
                 const std::function<void(void*)>& deleter, const TensorOptions& options = {});

KW_END

namespace kernel_wheels {
at::Tensor with_requires_grad(at::Tensor tensor, const at::TensorOptions& options);
}

KW_BEGIN(torch)

// These apply `requires_grad`. The at:: factories do not.
#include <kernel_wheels/generated/factories.inc>

#define KW_FROM_BLOB(parameters, ...)                                                             \
  inline Tensor from_blob parameters {                                                            \
    return kernel_wheels::with_requires_grad(at::from_blob(data, __VA_ARGS__, options), options); \
  }
#define KW_DELETER const std::function<void(void*)>& deleter
#define KW_OPTIONS const TensorOptions& options = {}
KW_FROM_BLOB((void* data, IntArrayRef size, KW_OPTIONS), size)
KW_FROM_BLOB((void* data, IntArrayRef size, IntArrayRef stride, KW_OPTIONS), size, stride)
KW_FROM_BLOB((void* data, IntArrayRef size, KW_DELETER, KW_OPTIONS), size, deleter)
KW_FROM_BLOB((void* data, IntArrayRef size, IntArrayRef stride, KW_DELETER, KW_OPTIONS), size,
             stride, deleter)
#undef KW_OPTIONS
#undef KW_DELETER
#undef KW_FROM_BLOB

KW_END

namespace kernel_wheels {
// As in Python: int64 for integers, and the default dtype for floats.
template <typename T>
at::TensorOptions options_for_values(const at::TensorOptions& given) {
  constexpr at::ScalarType own = c10::CppTypeToScalarType<T>::value;
  const at::TensorOptions plain = given.requires_grad(false);
  if (given.has_dtype() || std::is_floating_point_v<T>) return plain.dtype(given.dtype());
  return plain.dtype(own == at::kInt ? at::kLong : own);
}
}  // namespace kernel_wheels

KW_BEGIN(torch)

template <typename T>
Tensor tensor(ArrayRef<T> values, const TensorOptions& options = {}) {
  const Tensor borrowed =
      at::from_blob(const_cast<T*>(values.data()), {static_cast<int64_t>(values.size())},
                    CppTypeToScalarType<T>::value);
  const Tensor copy = borrowed.to(kernel_wheels::options_for_values<T>(options), false, true);
  return kernel_wheels::with_requires_grad(copy, options);
}
template <typename T>
Tensor tensor(const std::vector<T>& values, const TensorOptions& options = {}) {
  return tensor(ArrayRef<T>(values), options);
}
// torch fills the elements one by one, so a value that overflows the dtype is an error.
template <typename T>
Tensor tensor(std::initializer_list<T> values, const TensorOptions& options = {}) {
  const TensorOptions typed = kernel_wheels::options_for_values<T>(options);
  const Tensor filled = at::empty({static_cast<int64_t>(values.size())}, typed.device(kCPU));
  for (size_t i = 0; i < values.size(); ++i) filled[i].fill_(values.begin()[i]);
  return kernel_wheels::with_requires_grad(filled.to(typed.device()), options);
}
template <typename T, std::enable_if_t<std::is_arithmetic_v<T>, int> = 0>
Tensor tensor(T value, const TensorOptions& options = {}) {
  const Tensor filled = at::full({}, value, kernel_wheels::options_for_values<T>(options));
  return kernel_wheels::with_requires_grad(filled, options);
}

KW_END
