// Decode and prefill, with AITER's own signatures.
#include "attention_asm_mla.h"
#include "checks.h"
#include "operators.h"

namespace aiter_mla {
namespace {

// The length that every kernel gives the cache's buffer descriptor. Its offsets have 32 bits.
constexpr int64_t kMostCacheBytes = (int64_t{1} << 32) - 16;

void require_cache(const at::Tensor& KV) {
  require_shape(KV, "KV", {"pages", "page size", 1, kKeyWidth});
  // The launcher passes the page size, but every kernel overwrites it with 1.
  TORCH_CHECK_VALUE(KV.size(1) == 1, "KV must have a page size of 1, not ", KV.size(1),
                    ": AITER's kernels read only the first key of a page. Pass KV.view(-1, 1, 1, ",
                    kKeyWidth, ") with the indices from aiter_mla.expand_pages.");
  const int64_t most_keys = kMostCacheBytes / (kKeyWidth * KV.element_size());
  TORCH_CHECK_VALUE(KV.size(0) <= most_keys, "KV must be under 4 GiB, which is ", most_keys,
                    " keys of ", KV.scalar_type(), ", but has ", KV.size(0),
                    ": AITER's kernels address it with 32 bits. Pass a smaller cache, such as one "
                    "layer's slice of a shared pool.");
  require_dense(KV, "KV");
}

// Returns the number of sequences.
int64_t require_batch(const at::Tensor& Q, const at::Tensor& KV, const at::Tensor& qo_indptr,
                      const at::Tensor& kv_indptr, const at::Tensor& kv_page_indices,
                      const at::Tensor& kv_last_page_lens, int max_seqlen_q) {
  require_shape(Q, "Q", {"tokens", "heads", kKeyWidth});
  TORCH_CHECK_VALUE(Q.numel() > 0, "Q must not be empty");
  require_dense(Q, "Q");
  require_device(KV, "KV", Q.device());
  require_cache(KV);
  require_indices(qo_indptr, "qo_indptr", Q.device(), {"batch + 1"});
  const int64_t batch = qo_indptr.size(0) - 1;
  TORCH_CHECK_VALUE(batch > 0, "qo_indptr must have at least two elements");
  require_indices(kv_indptr, "kv_indptr", Q.device(), {batch + 1});
  require_indices(kv_page_indices, "kv_page_indices", Q.device(), {"pages in use"});
  require_indices(kv_last_page_lens, "kv_last_page_lens", Q.device(), {batch});
  TORCH_CHECK_VALUE(max_seqlen_q > 0, "max_seqlen_q must be positive, not ", max_seqlen_q);
  return batch;
}

void require_partials(const at::Tensor& Q, const at::Tensor& splitData, const at::Tensor& splitLse,
                      Extent rows) {
  require_device(splitData, "splitData", Q.device());
  require_shape(splitData, "splitData", {rows, "splits", Q.size(1), kValueWidth});
  // With one split, some kernels write the final result there.
  if (splitData.size(1) != 1 || splitData.scalar_type() != at::kBFloat16) {
    require_dtype(splitData, "splitData", at::kFloat);
  }
  require_dense(splitData, "splitData");
  require_buffer(splitLse, "splitLse", Q.device(), at::kFloat,
                 {splitData.size(0), splitData.size(1), Q.size(1), 1});
}

}  // namespace

void decode(at::Tensor Q, at::Tensor KV, at::Tensor qo_indptr, at::Tensor kv_indptr,
            at::Tensor kv_page_indices, at::Tensor kv_last_page_lens, Optional num_kv_splits_indptr,
            Optional work_meta_data, Optional work_indptr, Optional work_info_set, int max_seqlen_q,
            float softmax_scale, at::Tensor splitData, at::Tensor splitLse, at::Tensor output,
            Optional q_scale, Optional kv_scale) {
  const at::Device device = Q.device();
  TORCH_CHECK_VALUE(is_fp8(Q) || Q.scalar_type() == at::kBFloat16,
                    "Q must be BFloat16 or FP8 e4m3, not ", Q.scalar_type());
  TORCH_CHECK_VALUE(KV.scalar_type() == Q.scalar_type() || (is_fp8(KV) && !is_fp8(Q)),
                    "KV must have the dtype of Q, or FP8 e4m3 beside a BFloat16 Q, not ",
                    KV.scalar_type());
  const int64_t batch =
      require_batch(Q, KV, qo_indptr, kv_indptr, kv_page_indices, kv_last_page_lens, max_seqlen_q);
  if (is_fp8(Q)) require_scale(required(q_scale, "q_scale", "with an FP8 Q"), "q_scale", device);
  if (is_fp8(KV)) require_scale(required(kv_scale, "kv_scale", "with an FP8 KV"), "kv_scale", device);
  if (num_kv_splits_indptr) {
    require_indices(*num_kv_splits_indptr, "num_kv_splits_indptr", device, {batch + 1});
    require_partials(Q, splitData, splitLse, Q.size(0));
  } else {
    const char* when = "without num_kv_splits_indptr";
    require_buffer(required(work_meta_data, "work_meta_data", when), "work_meta_data", device,
                   at::kUInt64, {2});
    require_indices(required(work_indptr, "work_indptr", when), "work_indptr", device, {"CUs + 1"});
    require_indices(required(work_info_set, "work_info_set", when), "work_info_set", device,
                    {"works", 8});
    // AITER would pass the work lists to a kernel that expects splits.
    TORCH_CHECK_VALUE(is_fp8(Q) || Q.size(1) != 128,
                      "num_kv_splits_indptr must be given for 128 heads of BFloat16");
    require_partials(Q, splitData, splitLse, "partial rows");
  }
  require_tensor(output, "output", device, at::kBFloat16, {Q.size(0), Q.size(1), kValueWidth});
  require_dense(output, "output");
  require_cuda(Q, "Q");
  mla_decode_stage1_asm_fwd(Q, KV, qo_indptr, kv_indptr, kv_page_indices, kv_last_page_lens,
                            num_kv_splits_indptr, work_meta_data, work_indptr, work_info_set,
                            max_seqlen_q, softmax_scale, splitData, splitLse, output, q_scale,
                            kv_scale);
}

void prefill(at::Tensor Q, at::Tensor KV, at::Tensor qo_indptr, at::Tensor kv_indptr,
             at::Tensor kv_page_indices, at::Tensor kv_last_page_lens, int max_seqlen_q,
             float softmax_scale, at::Tensor splitData, at::Tensor splitLse) {
  require_dtype(Q, "Q", at::kBFloat16);
  require_dtype(KV, "KV", at::kBFloat16);
  require_batch(Q, KV, qo_indptr, kv_indptr, kv_page_indices, kv_last_page_lens, max_seqlen_q);
  require_partials(Q, splitData, splitLse, Q.size(0));
  require_cuda(Q, "Q");
  mla_prefill_asm_fwd(Q, KV, qo_indptr, kv_indptr, kv_page_indices, kv_last_page_lens, max_seqlen_q,
                      softmax_scale, splitData, splitLse);
}

}  // namespace aiter_mla
