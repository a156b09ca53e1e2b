// c10::SymInt. The stable ABI passes only concrete integers, so it always holds one.
#pragma once

#include <kernel_wheels/array_ref.h>

KW_BEGIN(c10)

class SymInt {
 public:
  SymInt(int64_t value = 0) : value_(value) {}
  // torch would compute with a SymFloat, so do not truncate in silence.
  template <typename T, std::enable_if_t<std::is_floating_point_v<T>, int> = 0>
  SymInt(T) = delete;

  bool is_symbolic() const { return false; }
  int64_t expect_int() const { return value_; }
  int64_t guard_int(const char*, int64_t) const { return value_; }
  int64_t as_int_unchecked() const { return value_; }
  std::optional<int64_t> maybe_as_int() const { return value_; }
  SymInt min(SymInt other) const { return other < *this ? other : *this; }
  SymInt max(SymInt other) const { return other > *this ? other : *this; }

#define KW_ARITHMETIC(op)                                                        \
  friend SymInt operator op(SymInt a, SymInt b) { return a.value_ op b.value_; } \
  void operator op## = (SymInt other) { *this = *this op other; }
#define KW_COMPARISON(op) \
  friend bool operator op(SymInt a, SymInt b) { return a.value_ op b.value_; }
  // clang-format off
  KW_ARITHMETIC(+) KW_ARITHMETIC(-) KW_ARITHMETIC(*) KW_ARITHMETIC(/) KW_ARITHMETIC(%)
  KW_COMPARISON(==) KW_COMPARISON(!=) KW_COMPARISON(<) KW_COMPARISON(<=)
  KW_COMPARISON(>) KW_COMPARISON(>=)
#undef KW_ARITHMETIC
#undef KW_COMPARISON
  SymInt operator-() const { return -value_; }
  friend std::ostream& operator<<(std::ostream& out, SymInt number) { return out << number.value_; }

 private:
  int64_t value_;
  // clang-format on
};

using SymIntArrayRef = ArrayRef<SymInt>;
using OptionalSymIntArrayRef = OptionalArrayRef<SymInt>;

inline SymIntArrayRef fromIntArrayRefSlow(IntArrayRef values) {
  return {reinterpret_cast<const SymInt*>(values.data()), values.size()};
}
inline IntArrayRef asIntArrayRefUnchecked(SymIntArrayRef values) {
  return {reinterpret_cast<const int64_t*>(values.data()), values.size()};
}

KW_END

#define C10_AS_INTARRAYREF_SLOW(values) ::c10::asIntArrayRefUnchecked(values)
