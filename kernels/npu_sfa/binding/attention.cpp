// Checks the arguments, because the operator's tiling reports bad ones only in CANN's log, and then
// calls it. The device check is last, so that every other check can be tested without an NPU.
#include <kernel_wheels/arguments.h>
#include <torch/extension.h>

#include "aclnn.h"

namespace npu_sfa {
namespace {

using namespace kernel_wheels::arguments;
using Optional = std::optional<at::Tensor>;

constexpr int64_t kWidth = 512, kRopeWidth = 64, kMostHeads = 128, kLargestPage = 1024;
constexpr int64_t kLargestBlock = 128, kLargestGatheredBlock = 4;
// The only values that the operator accepts.
constexpr int64_t kNoWindow = INT64_MAX, kMlaAbsorbed = 2;
// With the recipe's op_package.prefix, since CANN has a SparseFlashAttention of its own.
constexpr char kPrepare[] = "aclnnKwSparseFlashAttentionGetWorkspaceSize";
constexpr char kLaunch[] = "aclnnKwSparseFlashAttention";

bool is_power_of_two(int64_t n, int64_t largest) { return n > 0 && n <= largest && !(n & (n - 1)); }

// `like`'s sizes, with the last replaced.
void require_like(const Optional& tensor, const char* name, const at::Tensor& like, int64_t last) {
  TORCH_CHECK_VALUE(tensor, name, " must be given");
  require_device(*tensor, name, like.device());
  require_dtype(*tensor, name, like.scalar_type());
  std::vector<int64_t> sizes = like.sizes().vec();
  sizes.back() = last;
  TORCH_CHECK_VALUE(tensor->sizes() == at::IntArrayRef(sizes), name, " must have shape ",
                    at::IntArrayRef(sizes), ", not ", tensor->sizes());
}

// Returns the number of sequences.
int64_t require_query(const at::Tensor& query, const at::Tensor& sparse_indices,
                      const Optional& lengths, const std::string& layout) {
  TORCH_CHECK_VALUE(layout == "BSND" || layout == "TND", "layout_query must be BSND or TND, not ",
                    layout);
  TORCH_CHECK_VALUE(query.scalar_type() == at::kHalf || query.scalar_type() == at::kBFloat16,
                    "query must have dtype Half or BFloat16, not ", query.scalar_type());
  const at::Device device = query.device();
  if (layout == "BSND") {
    require_shape(query, "query", {"batch", "tokens", "heads", kWidth});
    require_tensor(sparse_indices, "sparse_indices", device, at::kInt,
                   {query.size(0), query.size(1), 1, "blocks"});
    if (lengths) require_tensor(*lengths, "actual_seq_lengths_query", device, at::kInt, {query.size(0)});
  } else {
    require_shape(query, "query", {"tokens", "heads", kWidth});
    require_tensor(sparse_indices, "sparse_indices", device, at::kInt, {query.size(0), 1, "blocks"});
    TORCH_CHECK_VALUE(lengths, "actual_seq_lengths_query must be given with a TND query");
    require_tensor(*lengths, "actual_seq_lengths_query", device, at::kInt, {"batch"});
  }
  TORCH_CHECK_VALUE(query.numel() > 0, "query must not be empty");
  TORCH_CHECK_VALUE(sparse_indices.numel() > 0, "sparse_indices must not be empty");
  const int64_t heads = query.size(-2);
  TORCH_CHECK_VALUE(is_power_of_two(heads, kMostHeads),
                    "query must have 1, 2, 4, ... or 128 heads, not ", heads);
  return layout == "BSND" ? query.size(0) : lengths->size(0);
}

void require_cache(const at::Tensor& key, const Optional& block_table, const Optional& lengths,
                   const std::string& layout, const at::Tensor& query, int64_t batch,
                   int64_t sparse_block_size) {
  const at::Device device = query.device();
  const at::ScalarType dtype = query.scalar_type();
  if (layout == "PA_BSND") {
    require_tensor(key, "key", device, dtype, {"pages", "page size", 1, kWidth});
    const int64_t page = key.size(1);
    TORCH_CHECK_VALUE(page <= kLargestPage && page % 16 == 0 && page % sparse_block_size == 0,
                      "key must have a page size up to 1024 that 16 and sparse_block_size divide, not ",
                      page);
    TORCH_CHECK_VALUE(block_table, "block_table must be given with a PA_BSND cache");
    require_tensor(*block_table, "block_table", device, at::kInt, {batch, "pages"});
  } else if (layout == "BSND") {
    require_tensor(key, "key", device, dtype, {batch, "keys", 1, kWidth});
  } else {
    require_tensor(key, "key", device, dtype, {"keys", 1, kWidth});
  }
  TORCH_CHECK_VALUE(key.numel() > 0, "key must not be empty");
  TORCH_CHECK_VALUE(layout == "PA_BSND" || !block_table, "block_table must go with a PA_BSND cache");
  TORCH_CHECK_VALUE(lengths || layout == "BSND", "actual_seq_lengths_kv must be given with a ", layout,
                    " cache");
  if (lengths) require_tensor(*lengths, "actual_seq_lengths_kv", device, at::kInt, {batch});
}

// For small blocks the kernel gathers the keys once, uses them as values too, and never reads
// `value`. Comparing waits for the device, so it is skipped if both are the same memory.
void require_value_is_key(const at::Tensor& value, const at::Tensor& key) {
  if (value.data_ptr() == key.data_ptr() && value.strides() == key.strides()) return;
  // As bits, because unused parts of a cache may hold NaNs.
  TORCH_CHECK_VALUE(value.view(at::kShort).equal(key.view(at::kShort)),
                    "value must equal key with a sparse_block_size up to 4, because the kernel "
                    "then ignores value. Pass key for both, or use blocks of 8 or more keys.");
}

at::Tensor sparse_flash_attention(const at::Tensor& query, const at::Tensor& key,
                                  const at::Tensor& value, const at::Tensor& sparse_indices,
                                  double scale_value, int64_t sparse_block_size,
                                  const Optional& block_table, const Optional& query_lengths,
                                  const Optional& key_lengths, const Optional& query_rope,
                                  const Optional& key_rope, std::string layout_query,
                                  std::string layout_kv, int64_t sparse_mode) {
  const int64_t batch = require_query(query, sparse_indices, query_lengths, layout_query);
  TORCH_CHECK_VALUE(is_power_of_two(sparse_block_size, kLargestBlock),
                    "sparse_block_size must be 1, 2, 4, ... or 128, not ", sparse_block_size);
  TORCH_CHECK_VALUE(sparse_mode == 0 || sparse_mode == 3,
                    "sparse_mode must be 0 (no mask) or 3 (causal), not ", sparse_mode);
  TORCH_CHECK_VALUE(layout_kv == "PA_BSND" || layout_kv == layout_query,
                    "layout_kv must be PA_BSND or ", layout_query, " like the query, not ", layout_kv);
  require_cache(key, block_table, key_lengths, layout_kv, query, batch, sparse_block_size);
  require_like(value, "value", key, kWidth);
  require_like(query_rope, "query_rope", query, kRopeWidth);
  require_like(key_rope, "key_rope", key, kRopeWidth);
  if (sparse_block_size <= kLargestGatheredBlock) require_value_is_key(value, key);
  TORCH_CHECK_VALUE(query.device().is_privateuseone(), "query must be on an NPU, not on ",
                    query.device());

  using T = const aclTensor*;
  static const auto prepare =
      op_api<int(T, T, T, T, T, T, T, T, T, double, int64_t, char*, char*, int64_t, int64_t, int64_t,
                 int64_t, bool, T, T, T, uint64_t*, aclOpExecutor**)>(kPrepare);
  static const auto launch = op_api<int(void*, uint64_t, aclOpExecutor*, aclrtStream)>(kLaunch);

  const c10::DeviceGuard guard(query.device());
  const at::Tensor output = query.new_empty(query.sizes());
  // Not null: for null the operator makes tensors of its own, and frees them before it uses them.
  const at::Tensor no_statistics = query.new_empty({0}, at::kFloat);
  const AclTensor t[] = {query,       key,           value,         sparse_indices,
                         block_table, query_lengths, key_lengths,   query_rope,
                         key_rope,    output,        no_statistics, no_statistics};
  uint64_t workspace_bytes = 0;
  aclOpExecutor* executor = nullptr;
  check_aclnn(prepare(t[0].get(), t[1].get(), t[2].get(), t[3].get(), t[4].get(), t[5].get(),
                      t[6].get(), t[7].get(), t[8].get(), scale_value, sparse_block_size,
                      layout_query.data(), layout_kv.data(), sparse_mode, kNoWindow, kNoWindow,
                      kMlaAbsorbed, /*returnSoftmaxLse=*/false, t[9].get(), t[10].get(), t[11].get(),
                      &workspace_bytes, &executor),
              kPrepare);
  const at::Tensor workspace = query.new_empty({int64_t(workspace_bytes)}, at::kByte);
  // Get the stream last, so that the copies above are queued on it before the kernel.
  check_aclnn(launch(workspace_bytes ? workspace.data_ptr() : nullptr, workspace_bytes, executor,
                     current_stream(query.device())),
              kLaunch);
  return output;
}

}  // namespace
}  // namespace npu_sfa

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  using py::arg;
  m.def("sparse_flash_attention", &npu_sfa::sparse_flash_attention,
        "MLA attention over the blocks of keys that sparse_indices selects for each query.",
        arg("query"), arg("key"), arg("value"), arg("sparse_indices"), arg("scale_value"),
        arg("sparse_block_size"), py::kw_only(), arg("block_table") = py::none(),
        arg("actual_seq_lengths_query") = py::none(), arg("actual_seq_lengths_kv") = py::none(),
        arg("query_rope") = py::none(), arg("key_rope") = py::none(), arg("layout_query") = "BSND",
        arg("layout_kv") = "BSND", arg("sparse_mode") = 3);
}
