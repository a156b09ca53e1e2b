// Arithmetic and reductions. The shim cannot pass a Scalar, and aten::add has one in its schema.
#include <kernel_wheels/factories.h>
#include <kernel_wheels/functions.h>
#include <torch/csrc/inductor/aoti_torch/generated/c_shim_aten.h>

#include "shim.h"

using kernel_wheels::call_aten;

KW_BEGIN(at)

namespace {

using Binary = Tensor (*)(const Tensor&, const Tensor&);

// Booleans, then integers, then the rest: a number promotes only a tensor of a lower kind.
int kind_of(ScalarType type) { return type == kBool ? 0 : isIntegralType(type, false) ? 1 : 2; }

Tensor as_tensor(const Scalar& number) {
  AtenTensorHandle handle;
  if (number.isFloatingPoint()) {
    KW_SHIM(aoti_torch_scalar_to_tensor_float64, number.toDouble(), &handle);
  } else if (number.type() == kBool) {
    KW_SHIM(aoti_torch_scalar_to_tensor_bool, number.toLong(), &handle);
  } else {
    KW_SHIM(aoti_torch_scalar_to_tensor_int64, number.toLong(), &handle);
  }
  return Tensor(handle);
}

// Beside a tensor with dimensions and of no lower kind, one without any acts as a number does.
Tensor apply(Binary operation, const Tensor& self, const Operand& other) {
  if (other.tensor) return operation(self, *other.tensor);
  Tensor left = self.dim() ? self : self.unsqueeze(0);
  if (kind_of(other.number.type()) > kind_of(self.scalar_type())) {
    left = left.to(other.number.isFloatingPoint() ? TensorOptions().dtype().toScalarType() : kLong);
  }
  const Tensor result = operation(left, as_tensor(other.number));
  return self.dim() ? result : result.squeeze(0);
}

Tensor product(const Tensor& a, const Tensor& b) { return call_aten("aten::mul", "Tensor", a, b); }

Tensor quotient(const Tensor& a, const Tensor& b) { return call_aten("aten::div", "Tensor", a, b); }

// The shim's one subtraction takes its factor as a double, which torch refuses for integers.
template <int Sign>
Tensor signed_sum(const Tensor& a, const Tensor& b) {
  const int lower = std::min(kind_of(a.scalar_type()), kind_of(b.scalar_type()));
  const int higher = std::max(kind_of(a.scalar_type()), kind_of(b.scalar_type()));
  TORCH_CHECK(Sign > 0 || lower > 0, "Subtraction, the `-` operator, with a bool tensor is not supported.");
  if (higher == 2 && lower > 0) {
    AtenTensorHandle handle;
    kernel_wheels::check_shim(
        aoti_torch_aten_subtract_Tensor(a.shim_handle(), b.shim_handle(), -Sign, &handle),
        Sign > 0 ? "aten::add" : "aten::sub");
    return Tensor(handle);
  }
  const Tensor result = product(a, b);  // for its shape, strides, dtype and device
  const auto term = [&](const Tensor& given) { return given.to(result.options()).expand_as(result); };
  return result.copy_(stack({term(a), Sign > 0 ? term(b) : -term(b)}).sum(0, false, result.scalar_type()));
}

Tensor& store(const Tensor& self, const Tensor& result) {
  const bool narrows = kind_of(result.scalar_type()) > kind_of(self.scalar_type()) ||
                       (result.is_complex() && !self.is_complex());
  TORCH_CHECK(!narrows, "result type ", result.scalar_type(),
              " can't be cast to the desired output type ", self.scalar_type());
  TORCH_CHECK(result.is_same_size(self), "output with shape ", self.sizes(),
              " doesn't match the broadcast shape ", result.sizes());
  return self.copy_(result);
}

}  // namespace

Tensor Tensor::add(const Operand& other) const { return apply(signed_sum<1>, *this, other); }
Tensor Tensor::sub(const Operand& other) const {
  TORCH_CHECK(scalar_type() != kBool, "Subtraction, the `-` operator, with a bool tensor is not supported.");
  return apply(signed_sum<-1>, *this, other);
}
Tensor Tensor::mul(const Operand& other) const { return apply(product, *this, other); }
Tensor Tensor::div(const Operand& other) const { return apply(quotient, *this, other); }

Tensor& Tensor::add_(const Operand& other) const { return store(*this, add(other)); }
Tensor& Tensor::sub_(const Operand& other) const { return store(*this, sub(other)); }
Tensor& Tensor::mul_(const Operand& other) const { return store(*this, mul(other)); }
Tensor& Tensor::div_(const Operand& other) const { return store(*this, div(other)); }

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
