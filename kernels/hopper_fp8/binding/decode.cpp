// FP8 MLA decode: checks the arguments and passes them to the kernels in mla/.
#include "mla/decode.h"

#include <ATen/cuda/CUDAContext.h>
#include <c10/cuda/CUDAGuard.h>

#include <kernel_wheels/arguments.h>

#include "operators.h"

namespace hopper_fp8 {

using namespace kernel_wheels::arguments;
using mla::kKeyWidth, mla::kPageKeys, mla::kValueWidth;

namespace {

// The kernels count rows, keys and pages with 32-bit integers.
constexpr int64_t kMostRows = 1 << 22;
constexpr int64_t kMostTableEntries = 1 << 30;

const float* scale_or_null(const std::optional<at::Tensor>& scale, const char* name,
                           at::Device device) {
  if (!scale) return nullptr;
  require_scale(*scale, name, device);
  return scale->const_data_ptr<float>();
}

}  // namespace

std::vector<at::Tensor> fwd_kvcache_mla_fp8(
    const at::Tensor& q, const at::Tensor& kcache, int head_size_v, const at::Tensor& seqlens_k,
    const at::Tensor& block_table, double softmax_scale, bool is_causal,
    const at::Tensor& tile_scheduler_metadata, const at::Tensor& num_splits,
    const std::optional<at::Tensor>& descale_q, const std::optional<at::Tensor>& descale_k) {
  require_cuda(q, "q");
  require_dtype(q, "q", at::kFloat8_e4m3fn);
  require_shape(q, "q", {"batch", "tokens", "heads", kKeyWidth});
  const at::Device device = q.device();
  const int64_t batch = q.size(0), tokens = q.size(1), heads = q.size(2);
  TORCH_CHECK_VALUE(heads % 8 == 0, "q must have a multiple of 8 heads, not ", heads);
  TORCH_CHECK_VALUE(batch * tokens * heads <= kMostRows, "q may have up to ", kMostRows,
                    " rows, not shape ", q.sizes());
  require_tensor(kcache, "kcache", device, at::kFloat8_e4m3fn, {"pages", kPageKeys, 1, kKeyWidth});
  TORCH_CHECK_VALUE(is_dense_and_aligned(kcache),
                    "kcache must be contiguous and 16-byte aligned; it is too large to copy");
  TORCH_CHECK_VALUE(head_size_v == kValueWidth, "head_size_v must be 512, not ", head_size_v);
  require_tensor(seqlens_k, "seqlens_k", device, at::kInt, {batch});
  require_tensor(block_table, "block_table", device, at::kInt, {batch, "pages"});
  TORCH_CHECK_VALUE(block_table.numel() <= kMostTableEntries, "block_table may have up to ",
                    kMostTableEntries, " entries, not shape ", block_table.sizes());
  TORCH_CHECK_VALUE(softmax_scale > 0, "softmax_scale must be positive, not ", softmax_scale);
  // The kernels divide the work by seqlens_k itself, so they do not read the metadata.
  require_tensor(tile_scheduler_metadata, "tile_scheduler_metadata", device, at::kInt,
                 {"tiles", 8});
  require_tensor(num_splits, "num_splits", device, at::kInt, {batch + 1});

  const c10::cuda::CUDAGuard guard(device);
  const float* q_scale = scale_or_null(descale_q, "descale_q", device);
  const float* k_scale = scale_or_null(descale_k, "descale_k", device);
  const at::Tensor out = q.new_empty({batch, tokens, heads, kValueWidth}, at::kBFloat16);
  const at::Tensor lse = q.new_empty({batch, heads, tokens}, at::kFloat);
  if (q.numel() == 0) return {out, lse};
  TORCH_CHECK_VALUE(kcache.size(0) > 0, "kcache must have at least one page");
  TORCH_CHECK_VALUE(block_table.size(1) > 0, "block_table must have at least one column");

  const at::Tensor queries = dense_and_aligned(q);
  const at::Tensor table = block_table.contiguous(), lengths = seqlens_k.contiguous();
  mla::Problem problem;
  problem.q = queries.const_data_ptr();
  problem.cache = kcache.const_data_ptr();
  problem.block_table = table.const_data_ptr<int>();
  problem.lengths = lengths.const_data_ptr<int>();
  problem.descale_q = q_scale;
  problem.descale_k = k_scale;
  problem.out = out.data_ptr();
  problem.lse = lse.data_ptr<float>();
  problem.batch = batch;
  problem.tokens = tokens;
  problem.heads = heads;
  problem.cache_pages = kcache.size(0);
  problem.table_width = table.size(1);
  problem.softmax_scale = softmax_scale;
  problem.causal = is_causal;

  const int multiprocessors = at::cuda::getCurrentDeviceProperties()->multiProcessorCount;
  const at::Tensor workspace =
      q.new_empty({int64_t(mla::workspace_bytes(problem, multiprocessors))}, at::kByte);
  C10_CUDA_CHECK(mla::decode(problem, multiprocessors, workspace.data_ptr(),
                             at::cuda::getCurrentCUDAStream()));
  return {out, lse};
}

}  // namespace hopper_fp8
