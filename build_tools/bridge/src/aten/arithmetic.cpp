// Arithmetic and reductions. The shim cannot pass a Scalar, and aten::add has one in its schema.
#include <kernel_wheels/factories.h>
#include <kernel_wheels/functions.h>
#include <torch/csrc/inductor/aoti_torch/generated/c_shim_aten.h>

#include <algorithm>
#include <utility>

#include "shim.h"

using kernel_wheels::call_aten;

at::Tensor kernel_wheels::as_tensor(const c10::Scalar& number) {
  AtenTensorHandle handle;
  if (number.isFloatingPoint()) {
    KW_SHIM(aoti_torch_scalar_to_tensor_float64, number.toDouble(), &handle);
  } else if (number.type() == c10::kBool) {
    KW_SHIM(aoti_torch_scalar_to_tensor_bool, number.toLong(), &handle);
  } else if (number.type() == c10::kUInt64) {
    KW_SHIM(aoti_torch_scalar_to_tensor_uint64, ScalarBits::of(number), &handle);
  } else {
    KW_SHIM(aoti_torch_scalar_to_tensor_int64, number.toLong(), &handle);
  }
  return at::Tensor(handle);
}

KW_BEGIN(at)

namespace {

using Binary = Tensor (*)(const Tensor&, const Tensor&);

// 0 for bool, 1 for integers, 2 for the rest. A number promotes only a tensor of a lower category.
int category_of(ScalarType type) { return type == kBool ? 0 : isIntegralType(type, false) ? 1 : 2; }

// The shim cannot mark a tensor as a wrapped number. But a 0-dim tensor promotes like a number if
// the other operand has dimensions and is not of a lower category.
Tensor with_dimensions(const Tensor& tensor) { return tensor.dim() ? tensor : tensor.unsqueeze(0); }

Tensor apply_binary(Binary operation, const Tensor& self, const Operand& other) {
  if (other.tensor) return operation(self, *other.tensor);
  Tensor left = with_dimensions(self);
  if (category_of(other.number.type()) > category_of(self.scalar_type())) {
    const ScalarType own = other.number.type();
    left = left.to(own == kDouble ? TensorOptions().dtype().toScalarType() : own);
  }
  const Tensor result = operation(left, kernel_wheels::as_tensor(other.number));
  return self.dim() ? result : call_aten("aten::_unsafe_view", "", result, IntArrayRef());
}

Tensor& apply_in_place(const char* name, const Tensor& self, const Operand& other) {
  if (other.tensor) {
    call_aten(name, "Tensor", self, *other.tensor);
  } else {
    call_aten(name, "Tensor", with_dimensions(self), kernel_wheels::as_tensor(other.number));
  }
  return const_cast<Tensor&>(self);
}

Tensor product(const Tensor& a, const Tensor& b) { return call_aten("aten::mul", "Tensor", a, b); }

Tensor quotient(const Tensor& a, const Tensor& b) { return call_aten("aten::div", "Tensor", a, b); }

// The shim's only subtraction takes `alpha` as a double, which torch rejects for integer tensors.
template <int Sign>
Tensor add_or_subtract(const Tensor& a, const Tensor& b) {
  if (std::max(category_of(a.scalar_type()), category_of(b.scalar_type())) == 2) {
    // It also rejects bool tensors. With a float operand, uint8 promotes in the same way as bool.
    const auto term = [](const Tensor& t) { return t.scalar_type() == kBool ? t.to(kByte) : t; };
    AtenTensorHandle handle;
    kernel_wheels::check_shim(aoti_torch_aten_subtract_Tensor(
                                  term(a).shim_handle(), term(b).shim_handle(), -Sign, &handle),
                              Sign > 0 ? "aten::add" : "aten::sub");
    return Tensor(handle);
  }
  // Gives the result's shape, strides, dtype and device. Like add, it rejects uint16 and wider.
  const Tensor result = call_aten("aten::maximum", "", a, b.to(a.dim() ? a.device() : b.device()));
  const auto term = [&](const Tensor& given) {
    return given.to(result.options()).expand_as(result);
  };
  const Tensor terms = stack({term(a), Sign > 0 ? term(b) : -term(b)});
  return result.copy_(terms.sum(0, false, result.scalar_type()));
}

// Whether the tensor is non-overlapping and dense, in any order of its dimensions.
bool is_dense(const Tensor& tensor) {
  std::vector<std::pair<int64_t, int64_t>> steps;
  for (int64_t dim = 0; dim < tensor.dim(); ++dim) {
    if (tensor.size(dim) > 1) steps.emplace_back(tensor.stride(dim), tensor.size(dim));
  }
  std::sort(steps.begin(), steps.end());
  int64_t expected = 1;
  for (const auto& [stride, size] : steps) {
    if (stride != std::exchange(expected, expected * size)) return false;
  }
  return true;
}

// torch rejects an in-place operand that shares some, but not all, of the written memory.
void require_no_partial_overlap(const Tensor& written, const Tensor& read) {
  if (!written.has_storage() || !read.has_storage() || !written.numel() || !read.numel()) return;
  if (written.is_meta() || !is_dense(written) || !is_dense(read)) return;
  const void *first, *second;  // a tensor under a torch.func transform has no address
  if (torch_get_const_data_ptr(written.shim_handle(), &first) != AOTI_TORCH_SUCCESS) return;
  if (torch_get_const_data_ptr(read.shim_handle(), &second) != AOTI_TORCH_SUCCESS) return;
  const auto a = reinterpret_cast<uintptr_t>(first), b = reinterpret_cast<uintptr_t>(second);
  const bool is_same =
      a == b && written.nbytes() == read.nbytes() && written.strides() == read.strides();
  TORCH_CHECK(is_same || a >= b + read.nbytes() || b >= a + written.nbytes(),
              "unsupported operation: some elements of the input tensor and the written-to tensor "
              "refer to a single memory location. Please clone() the tensor before performing the "
              "operation.");
}

// Implements `add_` and `sub_`, which the shim lacks, by copying the result. Their gradients need
// no saved operand, so the copy has the same gradients.
Tensor& store_in_place(const Tensor& self, const Operand& other, const Tensor& result) {
  const bool narrows = category_of(result.scalar_type()) > category_of(self.scalar_type()) ||
                       (result.is_complex() && !self.is_complex());
  TORCH_CHECK(!narrows, "result type ", result.scalar_type(),
              " can't be cast to the desired output type ", self.scalar_type());
  TORCH_CHECK(result.is_same_size(self), "output with shape ", self.sizes(),
              " doesn't match the broadcast shape ", result.sizes());
  if (other.tensor) require_no_partial_overlap(self, *other.tensor);
  return self.copy_(result);
}

}  // namespace

Tensor Tensor::add(const Operand& other) const {
  return apply_binary(add_or_subtract<1>, *this, other);
}
Tensor Tensor::sub(const Operand& other) const {
  const ScalarType other_type = other.tensor ? other.tensor->scalar_type() : other.number.type();
  TORCH_CHECK_NOT_IMPLEMENTED(
      scalar_type() != kBool && other_type != kBool,
      "Subtraction, the `-` operator, with a bool tensor is not supported.");
  return apply_binary(add_or_subtract<-1>, *this, other);
}
Tensor Tensor::mul(const Operand& other) const { return apply_binary(product, *this, other); }
Tensor Tensor::div(const Operand& other) const { return apply_binary(quotient, *this, other); }

Tensor& Tensor::add_(const Operand& other) const {
  return store_in_place(*this, other, add(other));
}
Tensor& Tensor::sub_(const Operand& other) const {
  return store_in_place(*this, other, sub(other));
}
Tensor& Tensor::mul_(const Operand& other) const {
  if (other.tensor || !is_cpu() || !kernel_wheels::is_narrow_float(scalar_type())) {
    return apply_in_place("aten::mul_", *this, other);
  }
  // Only in this case, torch rounds the number to the tensor's dtype first. The gradient is
  // still computed from the exact number.
  TORCH_CHECK_NOT_IMPLEMENTED(element_size() > 1, "the bridge has no mul_ of a ", scalar_type(),
                              " tensor on the CPU by a number");
  const Tensor values = product(detach(), kernel_wheels::as_tensor(other.number).to(scalar_type()));
  apply_in_place("aten::mul_", *this, other).detach().copy_(values);
  return const_cast<Tensor&>(*this);
}
Tensor& Tensor::div_(const Operand& other) const {
  return apply_in_place("aten::div_", *this, other);
}

Tensor Tensor::neg() const { return call_aten("aten::neg", "", *this); }
Tensor Tensor::abs() const { return call_aten("aten::abs", "", *this); }
Tensor Tensor::sqrt() const { return call_aten("aten::sqrt", "", *this); }
Tensor Tensor::exp() const { return call_aten("aten::exp", "", *this); }
Tensor Tensor::log() const { return call_aten("aten::log", "", *this); }
Tensor Tensor::max() const { return call_aten("aten::max", "", *this); }
Tensor Tensor::min() const { return call_aten("aten::min", "", *this); }
Tensor Tensor::any() const { return call_aten("aten::any", "", *this); }
Tensor Tensor::all() const { return call_aten("aten::all", "", *this); }

Tensor Tensor::matmul(const Tensor& other) const {
  return call_aten("aten::matmul", "", *this, other);
}
Tensor Tensor::mm(const Tensor& other) const { return call_aten("aten::mm", "", *this, other); }
Tensor Tensor::bmm(const Tensor& other) const { return call_aten("aten::bmm", "", *this, other); }

Tensor Tensor::cumsum(int64_t dim, std::optional<ScalarType> dtype) const {
  return call_aten("aten::cumsum", "", *this, dim, dtype);
}

Tensor Tensor::mean(std::optional<ScalarType> dtype) const {
  return call_aten("aten::mean", "", *this, dtype);
}

Tensor Tensor::mean(IntArrayRef dims, bool keepdim, std::optional<ScalarType> dtype) const {
  return call_aten("aten::mean", "dim", *this, std::optional(dims), keepdim, dtype);
}

Tensor Tensor::sum(std::optional<ScalarType> dtype) const {
  return call_aten("aten::sum", "", *this, dtype);
}

Tensor Tensor::sum(IntArrayRef dims, bool keepdim, std::optional<ScalarType> dtype) const {
  return call_aten("aten::sum", "dim_IntList", *this, std::optional(dims), keepdim, dtype);
}

Tensor& sum_out(Tensor& out, const Tensor& self, IntArrayRef dims, bool keepdim) {
  call_aten("aten::sum", "IntList_out", self, std::optional(dims), keepdim,
            std::optional<ScalarType>(), out);
  return out;
}

Tensor real(const Tensor& self) { return call_aten("aten::real", "", self); }
Tensor imag(const Tensor& self) { return call_aten("aten::imag", "", self); }
Tensor view_as_real(const Tensor& self) { return call_aten("aten::view_as_real", "", self); }
Tensor view_as_complex(const Tensor& self) { return call_aten("aten::view_as_complex", "", self); }

KW_END
