// The bridge's exception classes, and helpers that format and throw them.
#pragma once

#include <kernel_wheels/config.h>

#include <optional>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

#define KW_SHIM(function, ...) ::kernel_wheels::check_shim(function(__VA_ARGS__), #function)

namespace kernel_wheels {

class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
  std::string msg() const { return what(); }
  const char* what_without_backtrace() const noexcept { return what(); }
};

// Python gets these as the exceptions of the same name. Any other error becomes a RuntimeError.
class ValueError : public Error {
  using Error::Error;
};
class IndexError : public Error {
  using Error::Error;
};
class TypeError : public Error {
  using Error::Error;
};
class NotImplementedError : public Error {
  using Error::Error;
};
class OutOfMemoryError : public Error {
  using Error::Error;
};

template <typename T>
void append(std::ostream& out, const T& value) {
  out << value;
}

template <typename T>
void append(std::ostream& out, const std::vector<T>& values) {
  for (size_t i = 0; i < values.size(); ++i) out << (i ? " " : "") << values[i];
}

template <typename T>
void append(std::ostream& out, const std::optional<T>& value) {
  if (value) {
    append(out, *value);
  } else {
    out << "std::nullopt";
  }
}

template <typename... Parts>
std::string str(const Parts&... parts) {
  std::ostringstream out;
  (::kernel_wheels::append(out, parts), ...);
  return out.str();
}

template <typename Kind = Error, typename... Parts>
[[noreturn]] __attribute__((noinline, cold)) void fail(const Parts&... parts) {
  throw Kind(::kernel_wheels::str(parts...));
}

[[noreturn]] void fail_in_torch(const char* what);

inline void check_shim(AOTITorchError status, const char* what) {
  if (C10_UNLIKELY(status != AOTI_TORCH_SUCCESS)) fail_in_torch(what);
}

}  // namespace kernel_wheels
