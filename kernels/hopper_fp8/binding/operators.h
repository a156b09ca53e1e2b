// The operators. Their names, and the order of their arguments, are sgl-flash-mla's and SGLang's.
#pragma once

#include <ATen/ATen.h>

#include <optional>
#include <vector>

namespace hopper_fp8 {

std::vector<at::Tensor> get_mla_decoding_metadata_dense_fp8(const at::Tensor& seqlens_k,
                                                            int num_heads_per_head_k,
                                                            int num_heads_k);

std::vector<at::Tensor> fwd_kvcache_mla_fp8(
    const at::Tensor& q, const at::Tensor& kcache, int head_size_v, const at::Tensor& seqlens_k,
    const at::Tensor& block_table, double softmax_scale, bool is_causal,
    const at::Tensor& tile_scheduler_metadata, const at::Tensor& num_splits,
    const std::optional<at::Tensor>& descale_q, const std::optional<at::Tensor>& descale_k);

at::Tensor bmm_fp8(const at::Tensor& A, const at::Tensor& B, const at::Tensor& A_scale,
                   const at::Tensor& B_scale, at::ScalarType dtype);

}  // namespace hopper_fp8
