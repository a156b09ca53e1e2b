// FP8 MLA decode: checks the arguments and passes them to the vendored launcher.
#include <array>
#include <mutex>

#include <kernel_wheels/arguments.h>

#include "decode_extras.h"
#include "operators.h"
#include "tvm_ffi_utils.h"

void mla_decode_fp8_paged_sm90_init(int64_t device_id);
int64_t mla_decode_fp8_paged_sm90_plan_workspace_bytes(int64_t batch_size, int64_t q_len,
                                                       int64_t pages_per_seq, int64_t total_pages,
                                                       int64_t device_id);
void mla_decode_fp8_paged_sm90_run(TensorView q, TensorView kv_cache, TensorView block_table,
                                   TensorView seq_lens, TensorView q_descale, TensorView k_descale,
                                   double sm_scale, TensorView out, TensorView workspace,
                                   DecodeExtras extras);

namespace hopper_fp8 {

using namespace kernel_wheels::arguments;

namespace {

constexpr int64_t kKeyWidth = 576;
constexpr int64_t kValueWidth = 512;
// The launcher puts sequences on a grid's z axis, and indexes with 32-bit integers.
constexpr int64_t kMostSequences = 65535;
constexpr int64_t kMostRows = 1 << 22;

void prepare_device(c10::DeviceIndex index) {
  static std::mutex mutex;
  static std::array<bool, 128> prepared{};
  const std::lock_guard<std::mutex> lock(mutex);
  if (!prepared.at(index)) mla_decode_fp8_paged_sm90_init(index);
  prepared[index] = true;
}

at::Tensor scale_or_one(const std::optional<at::Tensor>& scale, const char* name,
                        at::Device device) {
  if (!scale) return at::ones({1}, at::TensorOptions(at::kFloat).device(device));
  require_scale(*scale, name, device);
  return *scale;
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
  TORCH_CHECK_VALUE(heads % kRowsPerGroup == 0, "q must have a multiple of 8 heads, not ", heads);
  TORCH_CHECK_VALUE(batch <= kMostSequences && batch * tokens * heads <= kMostRows,
                    "q may have up to ", kMostSequences, " sequences and ", kMostRows,
                    " rows, not shape ", q.sizes());
  require_tensor(kcache, "kcache", device, at::kFloat8_e4m3fn, {"pages", kPageTokens, 1, kKeyWidth});
  TORCH_CHECK_VALUE(is_dense_and_aligned(kcache),
                    "kcache must be contiguous and 16-byte aligned; it is too large to copy");
  TORCH_CHECK_VALUE(head_size_v == kValueWidth, "head_size_v must be 512, not ", head_size_v);
  require_tensor(seqlens_k, "seqlens_k", device, at::kInt, {batch});
  require_tensor(block_table, "block_table", device, at::kInt, {batch, "pages"});
  TORCH_CHECK_VALUE(softmax_scale > 0, "softmax_scale must be positive, not ", softmax_scale);
  require_tensor(tile_scheduler_metadata, "tile_scheduler_metadata", device, at::kInt, {"tiles", 8});
  require_tensor(num_splits, "num_splits", device, at::kInt, {batch + 1});

  const c10::cuda::CUDAGuard guard(device);
  const at::Tensor q_scale = scale_or_one(descale_q, "descale_q", device);
  const at::Tensor k_scale = scale_or_one(descale_k, "descale_k", device);
  const at::Tensor out = q.new_empty({batch, tokens, heads, kValueWidth}, at::kBFloat16);
  const at::Tensor lse = q.new_empty({batch, heads, tokens}, at::kFloat);
  if (q.numel() == 0) return {out, lse};
  TORCH_CHECK_VALUE(kcache.size(0) > 0, "kcache must have at least one page");
  TORCH_CHECK_VALUE(block_table.size(1) > 0, "block_table must have at least one column");

  prepare_device(device.index());
  const int64_t groups = tokens * heads / kRowsPerGroup;
  const at::Tensor workspace =
      q.new_empty({mla_decode_fp8_paged_sm90_plan_workspace_bytes(
                      batch, groups, block_table.size(1), kcache.size(0), device.index())},
                  at::kByte);
  const DecodeExtras extras{int(tokens), int(heads), is_causal, lse.data_ptr<float>(),
                            num_splits.const_data_ptr<int>() + batch * num_splits.stride(0)};
  const auto grouped = [&](const at::Tensor& rows) {
    return heads == kRowsPerGroup ? rows : rows.view({batch, groups, kRowsPerGroup, rows.size(3)});
  };
  mla_decode_fp8_paged_sm90_run(grouped(dense_and_aligned(q)), kcache, block_table.contiguous(),
                                seqlens_k.contiguous(), q_scale, k_scale, softmax_scale,
                                grouped(out), workspace, extras);
  return {out, lse};
}

}  // namespace hopper_fp8
