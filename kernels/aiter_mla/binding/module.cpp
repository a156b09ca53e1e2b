// The operators keep AITER's names and argument order.
#include <torch/extension.h>

#include "operators.h"

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  using py::arg;
  m.def("mla_decode_stage1_asm_fwd", &aiter_mla::decode, "Attend, leaving split rows unmerged.",
        arg("Q"), arg("KV"), arg("qo_indptr"), arg("kv_indptr"), arg("kv_page_indices"),
        arg("kv_last_page_lens"), arg("num_kv_splits_indptr"), arg("work_meta_data"),
        arg("work_indptr"), arg("work_info_set"), arg("max_seqlen_q"), arg("softmax_scale"),
        arg("splitData"), arg("splitLse"), arg("output"), arg("q_scale") = py::none(),
        arg("kv_scale") = py::none());
  m.def("mla_prefill_asm_fwd", &aiter_mla::prefill, "Causal attention for long queries.", arg("Q"),
        arg("KV"), arg("qo_indptr"), arg("kv_indptr"), arg("kv_page_indices"),
        arg("kv_last_page_lens"), arg("max_seqlen_q"), arg("softmax_scale"), arg("splitData"),
        arg("splitLse"));
  m.def("get_mla_metadata_v1", &aiter_mla::metadata, "Share a batch out among the compute units.",
        arg("seqlens_qo_indptr"), arg("seqlens_kv_indptr"), arg("num_heads_per_head_k"),
        arg("num_heads_k"), arg("is_causal"), arg("work_metadata_ptrs"), arg("work_info_set"),
        arg("work_indptr"), arg("reduce_indptr"), arg("reduce_final_map"),
        arg("reduce_partial_map"), arg("kv_granularity") = 16, arg("max_seqlen_qo") = -1,
        arg("uni_seqlen_qo") = -1, arg("fast_mode") = true, arg("topk") = -1,
        arg("max_split_per_batch") = -1);
  m.def("mla_reduce_v1", &aiter_mla::reduce, "Merge the rows that were split.",
        arg("partial_output"), arg("partial_lse"), arg("reduce_indptr"), arg("reduce_final_map"),
        arg("reduce_partial_map"), arg("final_output"), arg("final_lse") = py::none());
}
