#pragma once

#include <ATen/ATen.h>

// Each takes contiguous tensors that api.cpp has checked. `x` is rows × width.
void rms_norm_cpu(const at::Tensor& x, const std::optional<at::Tensor>& weight, float eps,
                  at::Tensor& out);
void rms_norm_cuda(const at::Tensor& x, const std::optional<at::Tensor>& weight, float eps,
                   at::Tensor& out);

void add_scaled_cpu(at::Tensor& y, const at::Tensor& x, float alpha);
void add_scaled_cuda(at::Tensor& y, const at::Tensor& x, float alpha);

#define DISPATCH_FLOATS(TYPE, NAME, ...) \
  AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, TYPE, NAME, __VA_ARGS__)

// The type in which sums of T are kept.
template <typename T>
using Wide = std::conditional_t<std::is_same_v<T, double>, double, float>;
