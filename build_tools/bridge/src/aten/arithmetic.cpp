// Arithmetic with numbers, and sums of tensors, whose schemas have a Scalar. These need no Python,
// so they also work in a fork's own threads and in static initialisers.
#include <torch/csrc/inductor/aoti_torch/generated/c_shim_aten.h>

#include <algorithm>
#include <utility>

#include "shortcuts.h"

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

namespace kernel_wheels::shortcuts {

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
  return self.dim() ? result : _unsafe_view(result, {});
}

Tensor product(const Tensor& a, const Tensor& b) { return a.mul(b); }

Tensor quotient(const Tensor& a, const Tensor& b) { return a.div(b); }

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
  const Tensor result = a.maximum(b.to(a.dim() ? a.device() : b.device()));
  const auto term = [&](const Tensor& given) {
    return given.to(result.options()).expand_as(result);
  };
  const Tensor terms = stack({term(a), Sign > 0 ? term(b) : -term(b)});
  return result.copy_(terms.sum(0, false, result.scalar_type()));
}

// torch rejects an in-place operand that shares some, but not all, of the written memory.
void require_no_partial_overlap(const Tensor& written, const Tensor& read) {
  if (!written.has_storage() || !read.has_storage() || !written.numel() || !read.numel()) return;
  if (written.is_meta() || !written.is_non_overlapping_and_dense() ||
      !read.is_non_overlapping_and_dense())
    return;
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
bool store_in_place(const Tensor& self, const Operand& other, const Result& computed) {
  if (!computed) return false;
  const Tensor& result = *computed;
  const bool narrows = category_of(result.scalar_type()) > category_of(self.scalar_type()) ||
                       (result.is_complex() && !self.is_complex());
  TORCH_CHECK(!narrows, "result type ", result.scalar_type(),
              " can't be cast to the desired output type ", self.scalar_type());
  TORCH_CHECK(result.sizes() == self.sizes(), "output with shape ", self.sizes(),
              " doesn't match the broadcast shape ", result.sizes());
  if (other.tensor) require_no_partial_overlap(self, *other.tensor);
  return copy_(self, result, false);
}

bool is_plain_sum(const Operand& other, const Scalar& alpha) {
  return alpha.type() == kLong && alpha.toLong() == 1 && !other.number.isComplex();
}

}  // namespace

Result add_Tensor(const Tensor& self, const Operand& other, const Scalar& alpha) {
  if (!is_plain_sum(other, alpha)) return {};
  return apply_binary(add_or_subtract<1>, self, other);
}

Result sub_Tensor(const Tensor& self, const Operand& other, const Scalar& alpha) {
  if (!is_plain_sum(other, alpha)) return {};
  const ScalarType other_type = other.tensor ? other.tensor->scalar_type() : other.number.type();
  TORCH_CHECK_NOT_IMPLEMENTED(
      self.scalar_type() != kBool && other_type != kBool,
      "Subtraction, the `-` operator, with a bool tensor is not supported.");
  return apply_binary(add_or_subtract<-1>, self, other);
}

bool add__Tensor(const Tensor& self, const Operand& other, const Scalar& alpha) {
  return store_in_place(self, other, add_Tensor(self, other, alpha));
}

bool sub__Tensor(const Tensor& self, const Operand& other, const Scalar& alpha) {
  return store_in_place(self, other, sub_Tensor(self, other, alpha));
}

Result mul_Scalar(const Tensor& self, const Scalar& other) {
  return other.isComplex() ? Result() : apply_binary(product, self, other);
}

Result div_Scalar(const Tensor& self, const Scalar& other) {
  return other.isComplex() ? Result() : apply_binary(quotient, self, other);
}

bool mul__Scalar(const Tensor& self, const Scalar& other) {
  const bool is_rounded = self.is_cpu() && is_narrow_float(self.scalar_type());
  if (other.isComplex() || (is_rounded && self.element_size() == 1)) return false;
  // Only in this case, torch rounds the number to the tensor's dtype first. The gradient is
  // still computed from the exact number.
  const Tensor number = as_tensor(other);
  const Tensor values = is_rounded ? self.detach().mul(number.to(self.scalar_type())) : Tensor();
  with_dimensions(self).mul_(number);
  return !is_rounded || copy_(self.detach(), values, false);
}

bool div__Scalar(const Tensor& self, const Scalar& other) {
  if (!other.isComplex()) with_dimensions(self).div_(as_tensor(other));
  return !other.isComplex();
}

}  // namespace kernel_wheels::shortcuts
