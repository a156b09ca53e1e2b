// Reading another object's memory through Python's buffer protocol.
#pragma once

#include <kernel_wheels/objects/cast.h>

#include <complex>
#include <memory>
#include <vector>

KW_BEGIN(pybind11)

// A number type's code in Python's `struct` module.
template <typename T>
struct format_descriptor {
  static_assert(std::is_arithmetic_v<T>, "the bridge has format_descriptor only for numbers");
  static std::string format() {
    if constexpr (std::is_same_v<T, bool>) return "?";
    if constexpr (std::is_floating_point_v<T>) return {"fdg"[(sizeof(T) > 4) + (sizeof(T) > 8)]};
    constexpr int width = (sizeof(T) > 1) + (sizeof(T) > 2) + (sizeof(T) > 4);
    return {(std::is_signed_v<T> ? "bhiq" : "BHIQ")[width]};
  }
};
template <typename T>
struct format_descriptor<std::complex<T>> {
  static std::string format() { return "Z" + format_descriptor<T>::format(); }
};

// The object cannot resize or free the memory while this exists.
struct buffer_info {
  void* ptr = nullptr;
  ssize_t itemsize = 0, size = 0;
  std::string format;
  ssize_t ndim = 0;
  std::vector<ssize_t> shape, strides;
  bool readonly = false;

  std::shared_ptr<void> view;
};

#define KW_OBJECT_TYPE(Name, Parent)                                            \
 public:                                                                        \
  Name(handle value, borrowed_t) : Parent(value, borrowed_t{}) {}               \
  Name(handle value, stolen_t) : Parent(value, stolen_t{}) {}                   \
  Name(const object& value) : Parent(converted(value).release(), stolen_t{}) {} \
  Name(const detail::accessor& value) : Name(object(value)) {}

class buffer : public object {
  KW_OBJECT_TYPE(buffer, object)
  buffer() = default;
  static bool check_(handle value);
  buffer_info request(bool writable = false) const;

 private:
  static object converted(handle value);
};

class memoryview : public object {
  KW_OBJECT_TYPE(memoryview, object)
  static bool check_(handle value);
  static memoryview from_memory(void* memory, ssize_t size, bool readonly = false);
  static memoryview from_memory(const void* memory, ssize_t size) {
    return from_memory(const_cast<void*>(memory), size, true);
  }

 private:
  static object converted(handle value);
};

KW_END
