// The part of torch::nn::functional that launchers use to prepare their tensors.
#pragma once

#include <kernel_wheels/aten.h>

// As in torch, an option has a setter that can be chained, and a getter of the same name.
#define KW_OPTION(T, name, initial)         \
  auto& name(T value) {                     \
    name##_ = std::move(value);             \
    return *this;                           \
  }                                         \
  const T& name() const { return name##_; } \
  T name##_ = initial;

KW_BEGIN(torch)

struct PaddingMode {
  const char* name;
};
constexpr PaddingMode kConstant{"constant"}, kReflect{"reflect"}, kReplicate{"replicate"},
    kCircular{"circular"};

namespace nn::functional {

struct PadFuncOptions {
  PadFuncOptions(std::vector<int64_t> pad) : pad_(std::move(pad)) {}
  KW_OPTION(std::vector<int64_t>, pad, {})
  KW_OPTION(PaddingMode, mode, kConstant)
  KW_OPTION(double, value, 0)
};
inline Tensor pad(const Tensor& input, const PadFuncOptions& options) {
  const auto value = options.value() != 0 ? std::optional(options.value()) : std::nullopt;
  return at::pad(input, options.pad(), options.mode().name, value);
}

struct SoftmaxFuncOptions {
  SoftmaxFuncOptions(int64_t dim) : dim_(dim) {}
  KW_OPTION(int64_t, dim, 0)
  KW_OPTION(std::optional<Dtype>, dtype, {})
};
using LogSoftmaxFuncOptions = SoftmaxFuncOptions;
inline Tensor softmax(const Tensor& input, const SoftmaxFuncOptions& options) {
  return input.softmax(options.dim(), options.dtype());
}
inline Tensor log_softmax(const Tensor& input, const LogSoftmaxFuncOptions& options) {
  return input.log_softmax(options.dim(), options.dtype());
}

struct NormalizeFuncOptions {
  KW_OPTION(double, p, 2)
  KW_OPTION(int64_t, dim, 1)
  KW_OPTION(double, eps, 1e-12)
};
inline Tensor normalize(const Tensor& input, const NormalizeFuncOptions& options = {}) {
  const Tensor norm = input.norm(options.p(), options.dim(), true);
  return input / norm.clamp_min(options.eps()).expand_as(input);
}

struct LayerNormFuncOptions {
  LayerNormFuncOptions(std::vector<int64_t> shape) : normalized_shape_(std::move(shape)) {}
  KW_OPTION(std::vector<int64_t>, normalized_shape, {})
  KW_OPTION(Tensor, weight, {})
  KW_OPTION(Tensor, bias, {})
  KW_OPTION(double, eps, 1e-5)
};
inline Tensor layer_norm(const Tensor& input, const LayerNormFuncOptions& options) {
  return at::layer_norm(input, options.normalized_shape(), options.weight(), options.bias(),
                        options.eps());
}

struct GELUFuncOptions {
  KW_OPTION(std::string, approximate, "none")
};
inline Tensor gelu(const Tensor& input, const GELUFuncOptions& options = {}) {
  return at::gelu(input, options.approximate());
}

inline Tensor linear(const Tensor& input, const Tensor& weight, const Tensor& bias = {}) {
  if (input.dim() == 2 && bias.defined()) return at::addmm(bias, input, weight.t());
  Tensor output = input.matmul(weight.t());
  return bias.defined() ? output += bias : output;
}

using at::one_hot;
using at::relu;
using at::silu;

}  // namespace nn::functional

KW_END

#undef KW_OPTION
