// Splitting a batch into work for each compute unit, and merging the partial results.
#include <ATen/hip/HIPContext.h>

#include <algorithm>

#include "checks.h"
#include "mla.h"
#include "operators.h"

namespace aiter_mla {

void metadata(at::Tensor seqlens_qo_indptr, at::Tensor seqlens_kv_indptr, int num_heads_per_head_k,
              int num_heads_k, bool is_causal, at::Tensor work_metadata_ptrs,
              at::Tensor work_info_set, at::Tensor work_indptr, at::Tensor reduce_indptr,
              at::Tensor reduce_final_map, at::Tensor reduce_partial_map, int kv_granularity,
              int max_seqlen_qo, int uni_seqlen_qo, bool fast_mode, int topk,
              int max_split_per_batch) {
  const at::Device device = seqlens_qo_indptr.device();
  require_indices(seqlens_qo_indptr, "seqlens_qo_indptr", device, {"batch + 1"});
  require_indices(seqlens_kv_indptr, "seqlens_kv_indptr", device, {seqlens_qo_indptr.size(0)});
  TORCH_CHECK_VALUE(num_heads_per_head_k > 0 && num_heads_per_head_k % 16 == 0,
                    "num_heads_per_head_k must be a multiple of 16, not ", num_heads_per_head_k);
  // AITER would take each 16 heads for a sequence, which holds only for one token, or with topk.
  const bool folds = num_heads_per_head_k > 16 && num_heads_per_head_k < 128;
  const int tokens = std::max(max_seqlen_qo, uni_seqlen_qo);
  TORCH_CHECK_VALUE(!folds || tokens <= 1 || topk >= 0, num_heads_per_head_k,
                    " heads must have one query token in each sequence, not ", tokens);
  TORCH_CHECK_VALUE(num_heads_k == 1, "num_heads_k must be 1, not ", num_heads_k);
  TORCH_CHECK_VALUE(kv_granularity > 0 && (kv_granularity & (kv_granularity - 1)) == 0,
                    "kv_granularity must be a power of two, not ", kv_granularity);
  require_buffer(work_metadata_ptrs, "work_metadata_ptrs", device, at::kUInt64, {2});
  require_indices(work_info_set, "work_info_set", device, {"works", 8});
  require_indices(work_indptr, "work_indptr", device, {"CUs + 1"});
  require_indices(reduce_indptr, "reduce_indptr", device, {"tiles + 1"});
  require_indices(reduce_final_map, "reduce_final_map", device, {reduce_indptr.size(0) - 1, 2});
  require_indices(reduce_partial_map, "reduce_partial_map", device, {"partial tiles"});
  require_cuda(seqlens_qo_indptr, "seqlens_qo_indptr");
  const int units = at::cuda::getDeviceProperties(device.index())->multiProcessorCount;
  require_shape(work_indptr, "work_indptr", {units + 1});
  get_mla_metadata_v1(seqlens_qo_indptr, seqlens_kv_indptr, num_heads_per_head_k, num_heads_k,
                      is_causal, work_metadata_ptrs, work_info_set, work_indptr, reduce_indptr,
                      reduce_final_map, reduce_partial_map, kv_granularity, max_seqlen_qo,
                      uni_seqlen_qo, fast_mode, topk, max_split_per_batch);
}

void reduce(at::Tensor partial_output, at::Tensor partial_lse, at::Tensor reduce_indptr,
            Optional reduce_final_map, at::Tensor reduce_partial_map, at::Tensor final_output,
            Optional final_lse) {
  const at::Device device = partial_output.device();
  require_buffer(partial_output, "partial_output", device, at::kFloat, {"rows", 1, "heads", "width"});
  const int64_t heads = partial_output.size(2);
  require_buffer(partial_lse, "partial_lse", device, at::kFloat,
                 {partial_output.size(0), 1, heads, 1});
  require_indices(reduce_indptr, "reduce_indptr", device, {"tiles + 1"});
  if (reduce_final_map) {
    require_indices(*reduce_final_map, "reduce_final_map", device, {reduce_indptr.size(0) - 1, 2});
  }
  require_indices(reduce_partial_map, "reduce_partial_map", device, {"partial tiles"});
  require_device(final_output, "final_output", device);
  require_shape(final_output, "final_output", {"tokens", heads, partial_output.size(3)});
  require_dense(final_output, "final_output");
  if (final_lse) {
    require_buffer(*final_lse, "final_lse", device, at::kFloat, {final_output.size(0), heads});
  }
  require_cuda(partial_output, "partial_output");
  mla_reduce_v1(partial_output, partial_lse, reduce_indptr, reduce_final_map, reduce_partial_map,
                final_output, final_lse);
}

}  // namespace aiter_mla
