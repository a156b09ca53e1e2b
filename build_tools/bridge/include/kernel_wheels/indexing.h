// The indices of Tensor::index: numbers, slices, tensors, None and the ellipsis.
#pragma once

#include <kernel_wheels/tensor.h>

KW_BEGIN(at)
namespace indexing {

constexpr std::nullopt_t None = std::nullopt;

struct EllipsisIndexType {};
constexpr EllipsisIndexType Ellipsis{};

struct Slice {
  Slice(std::optional<int64_t> start = None, std::optional<int64_t> stop = None,
        std::optional<int64_t> step = None)
      : start(start), stop(stop), step(step.value_or(1)) {
    TORCH_CHECK_VALUE(this->step != 0, "slice step cannot be zero");
  }

  std::optional<int64_t> start, stop;
  int64_t step;
};

struct TensorIndex {
  enum class Kind { Integer, Range, NewAxis, Dots, Tensor };

  template <typename T,
            std::enable_if_t<std::is_integral_v<T> && !std::is_same_v<T, bool>, int> = 0>
  TensorIndex(T integer) : kind(Kind::Integer), integer(integer) {}
  TensorIndex(Slice range) : kind(Kind::Range), range(range) {}
  TensorIndex(Tensor tensor) : kind(Kind::Tensor), tensor(std::move(tensor)) {}
  TensorIndex(std::nullopt_t) : kind(Kind::NewAxis) {}
  TensorIndex(EllipsisIndexType) : kind(Kind::Dots) {}
  TensorIndex(const char* text) : kind(Kind::Dots) {
    TORCH_CHECK_VALUE(std::string(text) == "...",
                      "the only valid string index is \"...\", but got ", text);
  }

  Kind kind;
  int64_t integer = 0;
  Slice range;
  Tensor tensor;
};

}  // namespace indexing
KW_END
