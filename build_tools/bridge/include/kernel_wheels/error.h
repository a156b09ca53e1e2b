// c10's exceptions and the checking macros that throw them.
#pragma once

#include <kernel_wheels/failure.h>

namespace kernel_wheels {

template <typename Kind, typename... Parts>
[[noreturn]] void fail_check(const char* condition, const Parts&... parts) {
  if constexpr (sizeof...(parts) == 0) {
    ::kernel_wheels::fail<Kind>("Expected ", condition, " to be true, but got false.");
  } else {
    ::kernel_wheels::fail<Kind>(parts...);
  }
}

// `CHECK(x) << "why"`: `&` has lower precedence than `<<`, so it gets the complete message.
struct FailWithStream {
  [[noreturn]] void operator&(const std::ostream& message) const;
};

}  // namespace kernel_wheels

KW_BEGIN(c10)
using kernel_wheels::Error;
using kernel_wheels::IndexError;
using kernel_wheels::NotImplementedError;
using kernel_wheels::str;
using kernel_wheels::TypeError;
using kernel_wheels::ValueError;
KW_END

#define KW_CHECK(Kind, condition, text, ...)                       \
  if (!condition) {                                                \
    ::kernel_wheels::fail_check<::c10::Kind>(text, ##__VA_ARGS__); \
  }
#define TORCH_CHECK(condition, ...) KW_CHECK(Error, (condition), #condition, ##__VA_ARGS__)
#define TORCH_CHECK_VALUE(condition, ...) \
  KW_CHECK(ValueError, (condition), #condition, ##__VA_ARGS__)
#define TORCH_CHECK_INDEX(condition, ...) \
  KW_CHECK(IndexError, (condition), #condition, ##__VA_ARGS__)
#define TORCH_CHECK_TYPE(condition, ...) KW_CHECK(TypeError, (condition), #condition, ##__VA_ARGS__)
#define TORCH_CHECK_NOT_IMPLEMENTED(condition, ...) \
  KW_CHECK(NotImplementedError, (condition), #condition, ##__VA_ARGS__)

#define TORCH_INTERNAL_ASSERT(condition, ...)                                              \
  if (!(condition)) {                                                                      \
    ::kernel_wheels::fail(#condition " INTERNAL ASSERT FAILED at " __FILE__ ":", __LINE__, \
                          ". ", ##__VA_ARGS__);                                            \
  }
#ifdef NDEBUG
#define TORCH_INTERNAL_ASSERT_DEBUG_ONLY(...) \
  while (false) TORCH_INTERNAL_ASSERT(__VA_ARGS__)
#else
#define TORCH_INTERNAL_ASSERT_DEBUG_ONLY TORCH_INTERNAL_ASSERT
#endif
#define AT_ASSERT TORCH_INTERNAL_ASSERT
#define AT_ASSERTM TORCH_INTERNAL_ASSERT
#define AT_ERROR(...) ::kernel_wheels::fail(__VA_ARGS__)

#define TORCH_WARN(...) \
  aoti_torch_warn(__func__, __FILE__, __LINE__, ::kernel_wheels::str(__VA_ARGS__).c_str())
#define TORCH_WARN_ONCE(...)                                                        \
  do {                                                                              \
    [[maybe_unused]] static const bool kw_warned = (TORCH_WARN(__VA_ARGS__), true); \
  } while (false)

// torch's own CHECK aborts the process; this one raises.
#define KW_CHECK_STREAMED(condition, text) \
  while (!(condition))                     \
  ::kernel_wheels::FailWithStream() & std::ostringstream().flush() << "Check failed: " text " "
#ifndef CHECK
#define CHECK(condition) KW_CHECK_STREAMED(condition, #condition)
#endif
#define TORCH_CHECK_EQ(a, b) KW_CHECK_STREAMED((a) == (b), #a " == " #b)
#define TORCH_CHECK_NE(a, b) KW_CHECK_STREAMED((a) != (b), #a " != " #b)
#define TORCH_CHECK_LE(a, b) KW_CHECK_STREAMED((a) <= (b), #a " <= " #b)
#define TORCH_CHECK_LT(a, b) KW_CHECK_STREAMED((a) < (b), #a " < " #b)
#define TORCH_CHECK_GE(a, b) KW_CHECK_STREAMED((a) >= (b), #a " >= " #b)
#define TORCH_CHECK_GT(a, b) KW_CHECK_STREAMED((a) > (b), #a " > " #b)
