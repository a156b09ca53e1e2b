// c10::Scalar: a number of any C++ type.
#pragma once

#include <kernel_wheels/dtype.h>
#include <kernel_wheels/sym_int.h>

namespace kernel_wheels {
struct ScalarBits;
}

KW_BEGIN(c10)

class Scalar {
 public:
  Scalar() : Scalar(0) {}
  template <typename T, std::enable_if_t<std::is_integral_v<T>, int> = 0>
  Scalar(T value)
      : type_(std::is_same_v<T, bool> ? kBool : kLong),
        integer_(static_cast<int64_t>(value)),
        real_(static_cast<double>(value)) {
    if (!std::is_signed_v<T> && integer_ < 0) type_ = kUInt64;
  }
  Scalar(SymInt value) : Scalar(value.expect_int()) {}
  Scalar(double value) : type_(kDouble), real_(value) {}
  Scalar(Half value) : Scalar(static_cast<double>(static_cast<float>(value))) {}
  Scalar(BFloat16 value) : Scalar(static_cast<double>(static_cast<float>(value))) {}
  template <typename T>
  Scalar(complex<T> value) : type_(kComplexDouble), real_(value.real()), imaginary_(value.imag()) {}

  ScalarType type() const { return type_; }
  bool isFloatingPoint() const { return type_ == kDouble; }
  bool isComplex() const { return type_ == kComplexDouble; }
  bool isBoolean() const { return type_ == kBool; }
  bool isIntegral(bool include_bool) const { return isIntegralType(type_, include_bool); }

  // These throw if the value does not fit.
  double toDouble() const;
  float toFloat() const;
  int64_t toLong() const;
  int toInt() const;
  bool toBool() const { return real_ != 0 || imaginary_ != 0; }
  complex<double> toComplexDouble() const { return {real_, imaginary_}; }
  template <typename T>
  T to() const = delete;

 private:
  friend struct kernel_wheels::ScalarBits;

  ScalarType type_;
  int64_t integer_ = 0;
  double real_, imaginary_ = 0;
};

#define KW_SCALAR_TO(T, name)      \
  template <>                      \
  inline T Scalar::to<T>() const { \
    return to##name();             \
  }
KW_SCALAR_TO(double, Double)
KW_SCALAR_TO(float, Float)
KW_SCALAR_TO(int64_t, Long)
KW_SCALAR_TO(int, Int)
KW_SCALAR_TO(bool, Bool)
#undef KW_SCALAR_TO

KW_END
