// Functions that make tensors.
#pragma once

#include <kernel_wheels/tensor.h>

KW_BEGIN(at)

Tensor empty(IntArrayRef size, const TensorOptions& options = {},
             std::optional<MemoryFormat> format = std::nullopt);
Tensor empty_strided(IntArrayRef size, IntArrayRef stride, const TensorOptions& options = {});
Tensor zeros(IntArrayRef size, const TensorOptions& options = {});
Tensor ones(IntArrayRef size, const TensorOptions& options = {});
Tensor full(IntArrayRef size, const Scalar& value, const TensorOptions& options = {});

Tensor empty_like(const Tensor& like, const TensorOptions& options = {},
                  std::optional<MemoryFormat> format = std::nullopt);
Tensor zeros_like(const Tensor& like, const TensorOptions& options = {},
                  std::optional<MemoryFormat> format = std::nullopt);
Tensor ones_like(const Tensor& like, const TensorOptions& options = {},
                 std::optional<MemoryFormat> format = std::nullopt);
Tensor full_like(const Tensor& like, const Scalar& value, const TensorOptions& options = {},
                 std::optional<MemoryFormat> format = std::nullopt);

// The tensor borrows `data`; the forms that take a deleter are not bridged.
Tensor from_blob(void* data, IntArrayRef size, const TensorOptions& options = {});
Tensor from_blob(void* data, IntArrayRef size, IntArrayRef stride,
                 const TensorOptions& options = {});

Tensor cat(TensorList tensors, int64_t dim = 0);
Tensor stack(TensorList tensors, int64_t dim = 0);

// Whole numbers only.
Tensor arange(int64_t start, int64_t end, const TensorOptions& options = {});
inline Tensor arange(int64_t end, const TensorOptions& options = {}) {
  return arange(0, end, options);
}
template <typename... A, std::enable_if_t<(std::is_floating_point_v<A> || ...), int> = 0>
Tensor arange(A...) = delete;

KW_END

KW_BEGIN(torch)

// As in Python: int64 for whole numbers, and the default dtype for others.
template <typename T>
Tensor tensor(ArrayRef<T> values, const TensorOptions& options = {}) {
  constexpr ScalarType given = CppTypeToScalarType<T>::value;
  const Tensor borrowed =
      from_blob(const_cast<T*>(values.data()), {static_cast<int64_t>(values.size())}, given);
  TensorOptions typed = options;
  if (!options.has_dtype() && !std::is_floating_point_v<T>) {
    typed = options.dtype(given == kInt ? kLong : given);
  }
  return borrowed.to(typed.dtype(typed.dtype()), false, true);
}
template <typename T>
Tensor tensor(const std::vector<T>& values, const TensorOptions& options = {}) {
  return tensor(ArrayRef<T>(values), options);
}
template <typename T>
Tensor tensor(std::initializer_list<T> values, const TensorOptions& options = {}) {
  return tensor(ArrayRef<T>(values), options);
}

KW_END
