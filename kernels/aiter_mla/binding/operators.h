#pragma once

#include <ATen/ATen.h>

#include <optional>

namespace aiter_mla {

using Optional = std::optional<at::Tensor>;

void decode(at::Tensor Q, at::Tensor KV, at::Tensor qo_indptr, at::Tensor kv_indptr,
            at::Tensor kv_page_indices, at::Tensor kv_last_page_lens, Optional num_kv_splits_indptr,
            Optional work_meta_data, Optional work_indptr, Optional work_info_set, int max_seqlen_q,
            float softmax_scale, at::Tensor splitData, at::Tensor splitLse, at::Tensor output,
            Optional q_scale, Optional kv_scale);

void prefill(at::Tensor Q, at::Tensor KV, at::Tensor qo_indptr, at::Tensor kv_indptr,
             at::Tensor kv_page_indices, at::Tensor kv_last_page_lens, int max_seqlen_q,
             float softmax_scale, at::Tensor splitData, at::Tensor splitLse);

void metadata(at::Tensor seqlens_qo_indptr, at::Tensor seqlens_kv_indptr, int num_heads_per_head_k,
              int num_heads_k, bool is_causal, at::Tensor work_metadata_ptrs,
              at::Tensor work_info_set, at::Tensor work_indptr, at::Tensor reduce_indptr,
              at::Tensor reduce_final_map, at::Tensor reduce_partial_map, int kv_granularity,
              int max_seqlen_qo, int uni_seqlen_qo, bool fast_mode, int topk,
              int max_split_per_batch);

void reduce(at::Tensor partial_output, at::Tensor partial_lse, at::Tensor reduce_indptr,
            Optional reduce_final_map, at::Tensor reduce_partial_map, at::Tensor final_output,
            Optional final_lse);

}  // namespace aiter_mla
