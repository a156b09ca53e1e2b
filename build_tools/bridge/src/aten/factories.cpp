#include <kernel_wheels/factories.h>

#include <algorithm>

#include "shim.h"

using kernel_wheels::call_aten;

KW_BEGIN(at)

namespace {

std::vector<int64_t> contiguous_strides(IntArrayRef size) {
  std::vector<int64_t> strides(size.size());
  // Unsigned, so that huge sizes wrap around here and torch reports the error.
  uint64_t step = 1;
  for (size_t dim = size.size(); dim-- > 0;) {
    strides[dim] = static_cast<int64_t>(step);
    step *= static_cast<uint64_t>(std::max<int64_t>(size[dim], 1));
  }
  return strides;
}

std::optional<MemoryFormat> resolve_memory_format(const TensorOptions& options,
                                                  std::optional<MemoryFormat> format) {
  TORCH_CHECK(!options.requires_grad(), "at:: factories cannot set requires_grad; use torch::");
  TORCH_CHECK(!format || !options.memory_format_opt(),
              "memory_format is set both in TensorOptions and as an argument");
  return format ? format : options.memory_format_opt();
}

// How many bits of an integer the dtype represents exactly, or 0 if torch's arange rejects it.
int exact_digits_in_arange(ScalarType dtype) {
  for (ScalarType integral : {kByte, kChar, kShort, kInt, kLong}) {
    if (dtype == integral) return 64;
  }
  return dtype == kDouble     ? 53
         : dtype == kFloat    ? 24
         : dtype == kHalf     ? 11
         : dtype == kBFloat16 ? 8
                              : 0;
}

// A factory whose schema has no memory format ignores these.
TensorOptions without_grad_and_format(const TensorOptions& options) {
  return options.requires_grad(false).memory_format(std::nullopt);
}

template <typename... A>
Tensor make(const char* name, const char* overload, const TensorOptions& options,
            const A&... leading) {
  return call_aten(name, overload, leading..., options.scalar_type_opt(), options.layout_opt(),
                   options.device_opt(), options.pinned_memory_opt());
}

template <typename First>
Tensor make_formatted(const char* name, const char* overload, const First& first,
                      const TensorOptions& options, std::optional<MemoryFormat> format) {
  return call_aten(name, overload, first, options.scalar_type_opt(), options.layout_opt(),
                   options.device_opt(), options.pinned_memory_opt(),
                   resolve_memory_format(options, format));
}

}  // namespace

Tensor empty(IntArrayRef size, const TensorOptions& options, std::optional<MemoryFormat> format) {
  const bool plain = options.has_dtype() && options.layout() == kStrided && !format &&
                     !options.memory_format_opt() && !options.pinned_memory_opt() &&
                     !options.requires_grad();
  if (!plain) return make_formatted("aten::empty", "memory_format", size, options, format);
  // Fast path: kernel launchers allocate on every call, and this skips the operator lookup by name.
  AtenTensorHandle handle;
  kernel_wheels::check_shim(
      aoti_torch_empty_strided(
          static_cast<int64_t>(size.size()), size.data(), contiguous_strides(size).data(),
          static_cast<int32_t>(*options.scalar_type_opt()),
          static_cast<int32_t>(options.device().type()), options.device().index(), &handle),
      "aten::empty");
  return Tensor(handle);
}

Tensor empty_strided(IntArrayRef size, IntArrayRef stride, const TensorOptions& options) {
  return make("aten::empty_strided", "", options, size, stride);
}

Tensor zeros(IntArrayRef size, const TensorOptions& options) {
  return make("aten::zeros", "", options, size);
}

Tensor ones(IntArrayRef size, const TensorOptions& options) {
  return make("aten::ones", "", options, size);
}

Tensor full(IntArrayRef size, const Scalar& value, const TensorOptions& options) {
  const bool infer = !options.has_dtype() && !value.isFloatingPoint();
  const TensorOptions typed =
      infer ? options.dtype(value.type() == kBool ? kBool : kLong) : options;
  return empty(size, without_grad_and_format(typed)).fill_(value);
}

Tensor empty_like(const Tensor& like, const TensorOptions& options,
                  std::optional<MemoryFormat> format) {
  return make_formatted("aten::empty_like", "", like, options, format);
}

Tensor zeros_like(const Tensor& like, const TensorOptions& options,
                  std::optional<MemoryFormat> format) {
  return make_formatted("aten::zeros_like", "", like, options, format);
}

Tensor ones_like(const Tensor& like, const TensorOptions& options,
                 std::optional<MemoryFormat> format) {
  return make_formatted("aten::ones_like", "", like, options, format);
}

Tensor full_like(const Tensor& like, const Scalar& value, const TensorOptions& options,
                 std::optional<MemoryFormat> format) {
  return empty_like(like, options, format).fill_(value);
}

Tensor from_blob(void* data, IntArrayRef size, const TensorOptions& options) {
  return from_blob(data, size, contiguous_strides(size), options);
}

Tensor from_blob(void* data, IntArrayRef size, IntArrayRef stride, const TensorOptions& options) {
  TORCH_CHECK(size.size() == stride.size(), "from_blob got ", size.size(), " sizes and ",
              stride.size(), " strides");
  // Given null, the shim would allocate instead of borrowing.
  TORCH_CHECK(data || std::count(size.begin(), size.end(), 0), "from_blob got a null pointer");
  AtenTensorHandle handle;
  KW_SHIM(aoti_torch_create_tensor_from_blob, data, static_cast<int64_t>(size.size()), size.data(),
          stride.data(), 0, static_cast<int32_t>(options.dtype().toScalarType()),
          static_cast<int32_t>(options.device().type()), options.device().index(), &handle);
  return Tensor(handle);
}

Tensor cat(TensorList tensors, int64_t dim) { return call_aten("aten::cat", "", tensors, dim); }

Tensor stack(TensorList tensors, int64_t dim) { return call_aten("aten::stack", "", tensors, dim); }

Tensor arange(int64_t start, int64_t end, const TensorOptions& options) {
  const ScalarType dtype = options.scalar_type_opt().value_or(kLong);
  const int digits = exact_digits_in_arange(dtype);
  TORCH_CHECK_NOT_IMPLEMENTED(digits, "arange is not implemented for '", dtype, "'");
  TORCH_CHECK(start <= end, "upper bound and lower bound inconsistent with step sign");
  TORCH_CHECK_NOT_IMPLEMENTED(
      digits == 64 || (start >= -(int64_t{1} << digits) && end <= (int64_t{1} << digits) + 1),
      "the bridge's arange cannot round like torch's, and ", dtype,
      " cannot represent every integer from ", start, " to ", end,
      "; use a wider dtype and convert the result");
  // Computed on the device, because a CUDA graph cannot capture a copy from the host.
  const Tensor steps = ones({end - start}, TensorOptions(kLong).device(options.device()));
  steps.slice(0, 0, 1).fill_(start);
  return steps.cumsum(0).to(dtype);
}

Tensor Tensor::new_ones(IntArrayRef size, const TensorOptions& options) const {
  return make("aten::new_ones", "", options, *this, size);
}

Tensor Tensor::new_full(IntArrayRef size, const Scalar& value, const TensorOptions& options) const {
  return new_empty(size, options).fill_(value);
}

Tensor Tensor::new_empty(IntArrayRef size, const TensorOptions& options) const {
  return make("aten::new_empty", "", options, *this, size);
}

Tensor Tensor::new_zeros(IntArrayRef size, const TensorOptions& options) const {
  return make("aten::new_zeros", "", options, *this, size);
}

KW_END

at::Tensor kernel_wheels::with_requires_grad(at::Tensor tensor, const at::TensorOptions& options) {
  if (options.requires_grad()) KW_SHIM(torch_set_requires_grad, tensor.shim_handle(), true);
  return tensor;
}
