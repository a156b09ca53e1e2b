// The metadata that sgl-flash-mla's calling convention asks for: a count of the batch's pages.
#include <ATen/cuda/CUDAContext.h>
#include <c10/cuda/CUDAGuard.h>

#include <kernel_wheels/arguments.h>

#include "mla/decode.h"
#include "mla/ptx.cuh"
#include "operators.h"

namespace hopper_fp8 {

using namespace kernel_wheels::arguments;

namespace {

// One warp. pages_before[i] counts the pages of the sequences before i.
__global__ void count_pages(const int* lengths, int batch, int* pages_before) {
  if (threadIdx.x == 0) pages_before[0] = 0;
  int total = 0;
  for (int first = 0; first < batch; first += 32) {
    const int i = first + threadIdx.x;
    const int pages = i < batch ? mla::pages_of(lengths[i]) : 0;
    const int end = total + mla::running_sum(pages);
    if (i < batch) pages_before[i + 1] = end;
    total = __shfl_sync(mla::kAllLanes, end, 31);
  }
}

}  // namespace

std::vector<at::Tensor> get_mla_decoding_metadata_dense_fp8(const at::Tensor& seqlens_k,
                                                            int num_heads_per_head_k,
                                                            int num_heads_k) {
  require_cuda(seqlens_k, "seqlens_k");
  require_dtype(seqlens_k, "seqlens_k", at::kInt);
  require_shape(seqlens_k, "seqlens_k", {"batch"});
  TORCH_CHECK_VALUE(num_heads_per_head_k > 0, "num_heads_per_head_k must be positive, not ",
                    num_heads_per_head_k);
  TORCH_CHECK_VALUE(num_heads_k == 1, "num_heads_k must be 1, not ", num_heads_k);

  const c10::cuda::CUDAGuard guard(seqlens_k.device());
  const int64_t batch = seqlens_k.size(0);
  const at::Tensor lengths = seqlens_k.contiguous();
  const at::Tensor pages_before = at::empty({batch + 1}, seqlens_k.options());
  count_pages<<<1, 32, 0, at::cuda::getCurrentCUDAStream()>>>(lengths.const_data_ptr<int>(), batch,
                                                              pages_before.data_ptr<int>());
  C10_CUDA_KERNEL_LAUNCH_CHECK();
  // Each block finds its own work, so there is no table of tiles.
  return {at::empty({0, 8}, seqlens_k.options()), pages_before};
}

}  // namespace hopper_fp8
