// Helpers for sizes and strides.
#pragma once

#include <kernel_wheels/array_ref.h>

#include <functional>
#include <numeric>

KW_BEGIN(c10)

// torch keeps the first N items inline, which only saves an allocation.
template <typename T, unsigned N = 0>
struct SmallVector : std::vector<T> {
  using std::vector<T>::vector;
  SmallVector() = default;
  SmallVector(ArrayRef<T> items) : std::vector<T>(items.begin(), items.end()) {}
};
using DimVector = SmallVector<int64_t, 5>;

DimVector contiguous_strides(IntArrayRef sizes);
int64_t maybe_wrap_dim(int64_t dim, int64_t rank);

template <typename Iterator>
int64_t multiply_integers(Iterator begin, Iterator end) {
  return std::accumulate(begin, end, int64_t{1}, std::multiplies<>());
}
template <typename Container>
int64_t multiply_integers(const Container& values) {
  return c10::multiply_integers(values.begin(), values.end());
}
template <typename Container>
int64_t sum_integers(const Container& values) {
  return std::accumulate(values.begin(), values.end(), int64_t{0});
}

KW_END
