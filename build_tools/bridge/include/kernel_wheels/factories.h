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

// Integer bounds only.
Tensor arange(int64_t start, int64_t end, const TensorOptions& options = {});
inline Tensor arange(int64_t end, const TensorOptions& options = {}) {
  return arange(0, end, options);
}
template <typename... A, std::enable_if_t<(std::is_floating_point_v<A> || ...), int> = 0>
Tensor arange(A...) = delete;

KW_END

namespace kernel_wheels {
at::Tensor with_requires_grad(at::Tensor tensor, const at::TensorOptions& options);
}

KW_BEGIN(torch)

// The torch:: factories apply `requires_grad`. The at:: factories do not.
#define KW_FACTORY(name, parameters, ...)                                     \
  inline Tensor name parameters {                                             \
    const TensorOptions plain = options.requires_grad(false);                 \
    return kernel_wheels::with_requires_grad(at::name(__VA_ARGS__), options); \
  }
#define KW_OPTIONS const TensorOptions& options = {}
#define KW_FORMAT std::optional<MemoryFormat> format = std::nullopt
KW_FACTORY(empty, (IntArrayRef size, KW_OPTIONS, KW_FORMAT), size, plain, format)
KW_FACTORY(empty_strided, (IntArrayRef size, IntArrayRef stride, KW_OPTIONS), size, stride, plain)
KW_FACTORY(zeros, (IntArrayRef size, KW_OPTIONS), size, plain)
KW_FACTORY(ones, (IntArrayRef size, KW_OPTIONS), size, plain)
KW_FACTORY(full, (IntArrayRef size, const Scalar& value, KW_OPTIONS), size, value, plain)
KW_FACTORY(empty_like, (const Tensor& like, KW_OPTIONS, KW_FORMAT), like, plain, format)
KW_FACTORY(zeros_like, (const Tensor& like, KW_OPTIONS, KW_FORMAT), like, plain, format)
KW_FACTORY(ones_like, (const Tensor& like, KW_OPTIONS, KW_FORMAT), like, plain, format)
KW_FACTORY(full_like, (const Tensor& like, const Scalar& value, KW_OPTIONS, KW_FORMAT), like, value,
           plain, format)
KW_FACTORY(from_blob, (void* data, IntArrayRef size, KW_OPTIONS), data, size, plain)
KW_FACTORY(from_blob, (void* data, IntArrayRef size, IntArrayRef stride, KW_OPTIONS), data, size,
           stride, plain)
KW_FACTORY(arange, (int64_t start, int64_t end, KW_OPTIONS), start, end, plain)
KW_FACTORY(arange, (int64_t end, KW_OPTIONS), end, plain)
#undef KW_FORMAT
#undef KW_OPTIONS
#undef KW_FACTORY
template <typename... A,
          std::enable_if_t<(std::is_floating_point_v<std::decay_t<A>> || ...), int> = 0>
Tensor arange(A...) = delete;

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

KW_END
