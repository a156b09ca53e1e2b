// ATen's functions, and C++ operators on tensors.
#pragma once

#include <kernel_wheels/indexing.h>

KW_BEGIN(at)

#include <kernel_wheels/generated/functions.inc>

// torch writes the rest by hand too.
inline int64_t numel(const Tensor& self) { return self.numel(); }
inline int64_t size(const Tensor& self, int64_t dim) { return self.size(dim); }
inline int64_t stride(const Tensor& self, int64_t dim) { return self.stride(dim); }
inline bool is_complex(const Tensor& self) { return self.is_complex(); }
inline bool is_floating_point(const Tensor& self) { return self.is_floating_point(); }
inline Tensor conj(const Tensor& self) { return self.conj(); }
inline Tensor var(const Tensor& self, int dim) { return self.var(dim); }
inline Tensor std(const Tensor& self, int dim) { return self.std(dim); }

#define KW_OPERATOR(op, method, number_first)                                         \
  inline Tensor operator op(const Tensor& a, const Tensor& b) { return a.method(b); } \
  inline Tensor operator op(const Tensor& a, const Scalar& b) { return a.method(b); } \
  inline Tensor operator op(const Scalar& a, const Tensor& b) { return number_first; }
KW_OPERATOR(+, add, b.add(a))
KW_OPERATOR(*, mul, b.mul(a))
KW_OPERATOR(-, sub, full_like(b, a).sub_(b))
KW_OPERATOR(/, div, full_like(b, a).div_(b))
KW_OPERATOR(%, remainder, full_like(b, a).remainder_(b))
KW_OPERATOR(&, bitwise_and, b.bitwise_and(a))
KW_OPERATOR(|, bitwise_or, b.bitwise_or(a))
KW_OPERATOR(^, bitwise_xor, b.bitwise_xor(a))
KW_OPERATOR(==, eq, b.eq(a))
KW_OPERATOR(!=, ne, b.ne(a))
KW_OPERATOR(<, lt, b.gt(a))
KW_OPERATOR(<=, le, b.ge(a))
KW_OPERATOR(>, gt, b.lt(a))
KW_OPERATOR(>=, ge, b.le(a))
#undef KW_OPERATOR

KW_END
