// The shortcuts for copies and fills.
#include "shortcuts.h"

#include <torch/csrc/inductor/aoti_torch/generated/c_shim_aten.h>

namespace kernel_wheels::shortcuts {
namespace {

// Rounds only once, as torch does when it converts an integer to a narrower float type.
double as_double(const Scalar& value, ScalarType dtype) {
  if (value.isFloatingPoint() || dtype == kDouble || dtype == kComplexDouble) {
    return value.toDouble();
  }
  const int64_t bits = ScalarBits::of(value);
  return value.type() == kUInt64 ? static_cast<float>(static_cast<uint64_t>(bits))
                                 : static_cast<float>(bits);
}

bool is_unsigned(ScalarType dtype) {
  return dtype == kByte || dtype == kUInt16 || dtype == kUInt32 || dtype == kUInt64;
}

// torch lets a negative number wrap around in an unsigned type, if its magnitude fits.
bool fits(const Scalar& integer, ScalarType dtype) {
  const uint64_t bits = ScalarBits::of(integer);
  const uint64_t largest = ~uint64_t{0} >> (64 - 8 * elementSize(dtype) + !is_unsigned(dtype));
  if (integer.toDouble() >= 0) return bits <= largest;
  return (is_unsigned(dtype) ? -bits : ~bits) <= largest;
}

// The shim fills from a double, which would round a large integer and reject a negative one.
void fill_with_integer(Tensor tensor, const Scalar& value) {
  const ScalarType dtype = tensor.scalar_type();
  TORCH_CHECK(fits(value, dtype), "value cannot be converted to type ", dtype, " without overflow");
  if (value.toDouble() < 0x1p53 && value.toDouble() > (is_unsigned(dtype) ? -1 : -0x1p53)) {
    check_shim(aoti_torch_aten_fill__Scalar(tensor.shim_handle(), value.toDouble()), "aten::fill_");
    return;
  }
  for (int64_t dim = 0; dim < tensor.dim(); ++dim) {  // this overload rejects an expanded tensor
    if (tensor.stride(dim) == 0 && tensor.size(dim) > 1) tensor = tensor.narrow(dim, 0, 1);
  }
  tensor.fill_(as_tensor(value).to(dtype));
}

}  // namespace

bool copy_(const Tensor& self, const Tensor& source, bool non_blocking) {
  check_shim(aoti_torch_copy_(self.shim_handle(), source.shim_handle(), non_blocking),
             "aten::copy_");
  return true;
}

bool zero_(const Tensor& self) {
  check_shim(aoti_torch_zero_(self.shim_handle()), "aten::zero_");
  return true;
}

bool fill__Scalar(const Tensor& self, const Scalar& value) {
  if (value.isComplex()) return false;
  const ScalarType dtype = self.scalar_type();
  if (value.isFloatingPoint() || !isIntegralType(dtype, false)) {
    check_shim(aoti_torch_aten_fill__Scalar(self.shim_handle(), as_double(value, dtype)),
               "aten::fill_");
  } else {
    fill_with_integer(self, value);
  }
  return true;
}

std::optional<Scalar> item(const Tensor& self) {
  if (self.is_floating_point()) return self.item<double>();
  if (self.scalar_type() == kBool) return self.item<bool>();
  if (self.is_complex() || self.scalar_type() == kUInt64) return {};
  return self.item<int64_t>();
}

}  // namespace kernel_wheels::shortcuts
