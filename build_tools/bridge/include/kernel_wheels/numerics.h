// Accumulator types, complex traits and small helpers, for host and device code.
#pragma once

#include <kernel_wheels/dtype.h>

KW_BEGIN(c10)

template <typename T>
struct is_complex : std::false_type {};
template <typename T>
struct is_complex<complex<T>> : std::true_type {};
template <typename T>
struct is_complex<std::complex<T>> : std::true_type {};

template <typename T>
struct scalar_value_type {
  using type = T;
};
template <typename T>
struct scalar_value_type<complex<T>> {
  using type = T;
};

template <typename T>
class integer_range {
 public:
  struct iterator {
    T operator*() const { return value; }
    void operator++() { ++value; }
    bool operator!=(const iterator& end) const { return value < end.value; }
    T value;
  };

  integer_range(T first, T last) : first_(first), last_(last) {}
  iterator begin() const { return {first_}; }
  iterator end() const { return {last_}; }

 private:
  T first_, last_;
};

template <typename Begin, typename T>
integer_range<T> irange(Begin begin, T end) {
  return {static_cast<T>(begin), end};
}
template <typename T>
integer_range<T> irange(T end) {
  return {T(), end};
}

KW_END

namespace kernel_wheels {

// Half, BFloat16 and the FP8 types.
template <typename T>
inline constexpr bool is_reduced = std::is_class_v<T> && sizeof(T) <= 2;

template <typename T>
using Widened = std::conditional_t<
    is_reduced<T>, float,
    std::conditional_t<std::is_same_v<T, c10::complex<c10::Half>>, c10::complex<float>, T>>;

template <typename T, bool OnGpu>
auto accumulator() {
  if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
    return int64_t();
  } else if constexpr (!OnGpu && std::is_same_v<T, float>) {
    return double();
  } else if constexpr (!OnGpu && std::is_same_v<T, c10::complex<float>>) {
    return c10::complex<double>();
  } else {
    return Widened<T>();
  }
}

}  // namespace kernel_wheels

KW_BEGIN(at)

template <typename T>
using opmath_type = kernel_wheels::Widened<T>;
template <typename T, bool OnGpu>
using acc_type = decltype(kernel_wheels::accumulator<T, OnGpu>());

template <typename T>
C10_HOST_DEVICE constexpr T ceil_div(T a, T b) {
  return (a + b - 1) / b;
}
template <typename T>
C10_HOST_DEVICE constexpr T round_up(T a, T b) {
  return ceil_div(a, b) * b;
}

KW_END

// c10 defines these overloads for its complex type in namespace std, and forks rely on that.
namespace std {

template <typename T>
constexpr T real(const c10::complex<T>& z) {
  return z.real();
}
template <typename T>
constexpr T imag(const c10::complex<T>& z) {
  return z.imag();
}
template <typename T>
constexpr T norm(const c10::complex<T>& z) {
  return z.real() * z.real() + z.imag() * z.imag();
}
template <typename T>
constexpr c10::complex<T> conj(const c10::complex<T>& z) {
  return {z.real(), -z.imag()};
}
template <typename T>
C10_HOST_DEVICE T abs(const c10::complex<T>& z) {
  return hypot(z.real(), z.imag());
}
template <typename T>
C10_HOST_DEVICE T arg(const c10::complex<T>& z) {
  return atan2(z.imag(), z.real());
}
template <typename T>
C10_HOST_DEVICE c10::complex<T> exp(const c10::complex<T>& z) {
  return exp(z.real()) * c10::complex<T>(cos(z.imag()), sin(z.imag()));
}

}  // namespace std
