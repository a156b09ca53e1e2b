// c10::ArrayRef and c10's names for std::optional.
#pragma once

#include <kernel_wheels/error.h>
#include <torch/headeronly/util/HeaderOnlyArrayRef.h>

#include <string_view>

KW_BEGIN(c10)

using std::make_optional;
using std::nullopt;
using std::nullopt_t;
using std::optional;
using std::string_view;

template <typename T>
class ArrayRef final : public HeaderOnlyArrayRef<T> {
 public:
  using HeaderOnlyArrayRef<T>::HeaderOnlyArrayRef;

  ArrayRef slice(size_t start, size_t count) const {
    TORCH_CHECK(start + count <= this->size(), "ArrayRef: invalid slice, N = ", start,
                "; M = ", count, "; size = ", this->size());
    return ArrayRef(this->data() + start, count);
  }
  ArrayRef slice(size_t start) const {
    TORCH_CHECK(start <= this->size(), "ArrayRef: invalid slice, N = ", start,
                "; size = ", this->size());
    return slice(start, this->size() - start);
  }

  friend bool operator==(ArrayRef a, ArrayRef b) { return a.equals(b); }
  friend bool operator!=(ArrayRef a, ArrayRef b) { return !a.equals(b); }
  friend std::ostream& operator<<(std::ostream& out, ArrayRef values) {
    out << '[';
    for (size_t i = 0; i < values.size(); ++i) out << (i ? ", " : "") << values[i];
    return out << ']';
  }
};

// An optional list that can also be written as one item or as items in braces.
template <typename T>
struct OptionalArrayRef : std::optional<ArrayRef<T>> {
  using Base = std::optional<ArrayRef<T>>;
  OptionalArrayRef() = default;
  OptionalArrayRef(const T& item) : Base(ArrayRef<T>(item)) {}
  OptionalArrayRef(const std::initializer_list<T>& items) : Base(ArrayRef<T>(items)) {}
  template <typename U,
            std::enable_if_t<
                std::is_constructible_v<Base, const U&> && !std::is_convertible_v<U, T>, int> = 0>
  OptionalArrayRef(const U& items) : Base(items) {}
};

using IntArrayRef = ArrayRef<int64_t>;
using OptionalIntArrayRef = OptionalArrayRef<int64_t>;

KW_END
