// py::self, as in `.def(py::self + py::self)` or `.def(2.0 * py::self)`.
#pragma once
#include <torch/extension.h>

KW_BEGIN(pybind11)
namespace detail {

struct self_t {};

// The type of an operand in the class T.
template <typename T, typename Operand>
using operand_t = const std::conditional_t<std::is_same_v<Operand, self_t>, T, Operand>&;

#define KW_EXPRESSION(Name, python, ...)               \
  template <typename Other>                            \
  struct Name {                                        \
    static constexpr const char* python_name = python; \
    template <typename T>                              \
    static auto method() {                             \
      return __VA_ARGS__;                              \
    }                                                  \
  };

#define KW_UNARY(symbol, name)                                                           \
  KW_EXPRESSION(name##_expression, "__" #name "__", [](const T& a) { return symbol a; }) \
  inline name##_expression<void> operator symbol(self_t) { return {}; }

#define KW_BINARY(symbol, name, reflected)                                                      \
  KW_EXPRESSION(name##_expression, "__" #name "__",                                             \
                [](const T& a, operand_t<T, Other> b) { return a symbol b; })                   \
  KW_EXPRESSION(name##_reflection, "__" #reflected "__",                                        \
                [](const T& b, operand_t<T, Other> a) { return a symbol b; })                   \
  inline name##_expression<self_t> operator symbol(const self_t&, const self_t&) { return {}; } \
  template <typename Other>                                                                     \
  name##_expression<Other> operator symbol(const self_t&, const Other&) {                       \
    return {};                                                                                  \
  }                                                                                             \
  template <typename Other>                                                                     \
  name##_reflection<Other> operator symbol(const Other&, const self_t&) {                       \
    return {};                                                                                  \
  }

#define KW_ARITHMETIC(symbol, name)                                               \
  KW_BINARY(symbol, name, r##name)                                                \
  KW_EXPRESSION(name##_in_place, "__i" #name "__",                                \
                [](T& a, operand_t<T, Other> b) -> T& { return a symbol## = b; }) \
  template <typename Other>                                                       \
  name##_in_place<Other> operator symbol## = (const self_t&, const Other&) {      \
    return {};                                                                    \
  }

KW_UNARY(-, neg)
KW_UNARY(+, pos)
KW_UNARY(~, invert)
KW_ARITHMETIC(+, add)
KW_ARITHMETIC(-, sub)
KW_ARITHMETIC(*, mul)
KW_ARITHMETIC(/, truediv)
KW_ARITHMETIC(%, mod)
KW_BINARY(==, eq, eq)
KW_BINARY(!=, ne, ne)
KW_BINARY(<, lt, gt)
KW_BINARY(<=, le, ge)
KW_BINARY(>, gt, lt)
KW_BINARY(>=, ge, le)
#undef KW_ARITHMETIC
#undef KW_BINARY
#undef KW_UNARY
#undef KW_EXPRESSION

}  // namespace detail

inline constexpr detail::self_t self;

KW_END
