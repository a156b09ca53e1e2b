// Arithmetic operators on tensors, and Tensor's methods as free functions.
#pragma once

#include <kernel_wheels/tensor.h>

#define KW_METHOD_AS_FUNCTION(name)                                                           \
  template <typename... A>                                                                    \
  auto name(const Tensor& self, const A&... arguments) -> decltype(self.name(arguments...)) { \
    return self.name(arguments...);                                                           \
  }

KW_BEGIN(at)

KW_METHOD_AS_FUNCTION(abs)
KW_METHOD_AS_FUNCTION(add)
KW_METHOD_AS_FUNCTION(bmm)
KW_METHOD_AS_FUNCTION(chunk)
KW_METHOD_AS_FUNCTION(clone)
KW_METHOD_AS_FUNCTION(cumsum)
KW_METHOD_AS_FUNCTION(div)
KW_METHOD_AS_FUNCTION(exp)
KW_METHOD_AS_FUNCTION(index_select)
KW_METHOD_AS_FUNCTION(log)
KW_METHOD_AS_FUNCTION(matmul)
KW_METHOD_AS_FUNCTION(max)
KW_METHOD_AS_FUNCTION(mean)
KW_METHOD_AS_FUNCTION(min)
KW_METHOD_AS_FUNCTION(mm)
KW_METHOD_AS_FUNCTION(mul)
KW_METHOD_AS_FUNCTION(narrow)
KW_METHOD_AS_FUNCTION(sqrt)
KW_METHOD_AS_FUNCTION(squeeze)
KW_METHOD_AS_FUNCTION(sub)
KW_METHOD_AS_FUNCTION(transpose)
KW_METHOD_AS_FUNCTION(unsqueeze)

inline Tensor flip(const Tensor& self, IntArrayRef dims) { return self.flip(dims); }
inline Tensor reshape(const Tensor& self, IntArrayRef size) { return self.reshape(size); }
inline Tensor sum(const Tensor& self, std::optional<ScalarType> dtype = std::nullopt) {
  return self.sum(dtype);
}
inline Tensor sum(const Tensor& self, IntArrayRef dims, bool keepdim = false,
                  std::optional<ScalarType> dtype = std::nullopt) {
  return self.sum(dims, keepdim, dtype);
}
Tensor& sum_out(Tensor& out, const Tensor& self, IntArrayRef dims, bool keepdim = false);

Tensor real(const Tensor& self);
Tensor imag(const Tensor& self);
Tensor view_as_real(const Tensor& self);
Tensor view_as_complex(const Tensor& self);

inline Tensor operator+(const Tensor& a, const Operand& b) { return a.add(b); }
inline Tensor operator-(const Tensor& a, const Operand& b) { return a.sub(b); }
inline Tensor operator*(const Tensor& a, const Operand& b) { return a.mul(b); }
inline Tensor operator/(const Tensor& a, const Operand& b) { return a.div(b); }
inline Tensor operator+(const Scalar& a, const Tensor& b) { return b.add(a); }
inline Tensor operator*(const Scalar& a, const Tensor& b) { return b.mul(a); }

KW_END

#undef KW_METHOD_AS_FUNCTION
