// What the patches pass to the vendored decode kernels, and the arithmetic that they add.
#pragma once

#include <cuda_bf16.h>
#include <cuda_runtime.h>

#include <cmath>
#include <cstdint>

constexpr int kPageTokens = 64;
constexpr int kTilePages = 2;
// The kernels see q as (batch, groups, 8, 576). Their rows are our (token, head) pairs in order.
constexpr int kRowsPerGroup = 8;

struct DecodeExtras {
  int tokens;
  int heads;
  bool causal;
  float* lse;             // (batch, heads, tokens)
  const int* live_pages;  // on the device: how many pages the whole batch reads
  // The launcher plans from shapes alone, so it assumes that every page it could reach is live.
  int planned_split = 0;
  float split_per_live_page = 0;
  // Spares the kernels a division. It is exact for up to 2^22 rows.
  uint64_t heads_reciprocal = (uint64_t{1} << 44) / heads + 1;

#ifdef __CUDACC__
  // An empty sequence gets one page, fully masked, so that some block writes its result.
  __device__ static int pages_of(int length) {
    return max(1, (length + kPageTokens - 1) / kPageTokens);
  }

  __device__ int token_of(int row) const { return row * heads_reciprocal >> 44; }

  __device__ int visible_keys(int length, int row) const {
    return causal ? length - tokens + 1 + token_of(row) : length;
  }

  // Pages in each split of a sequence. Whatever `live_pages` holds, `most_splits` of them cover
  // the sequence and none is wider than planned, so stale metadata costs time but stays right.
  __device__ int split_of(int length, int most_splits) const {
    if (planned_split <= kTilePages) return planned_split;
    const int balanced = __float2int_rn(fminf(split_per_live_page * *live_pages, planned_split));
    const int needed = (pages_of(length) + most_splits - 1) / most_splits;
    return min(planned_split, (max(balanced, needed) + 1) & ~1);  // whole tiles
  }

  // Turns a block's number, given in `split`, into a sequence, a split of it and that split's
  // width. False for a block past the last sequence.
  __device__ bool locate(const int* lengths, int batch, int most_splits, int& sequence, int& split,
                         int& width) const {
    if (most_splits == 1) {
      sequence = split;
      split = 0;
      return true;
    }
    if (batch == 1) {  // latency counts most here, and the kernels pass over an empty split
      if (planned_split > kTilePages) width = split_of(lengths[0], most_splits);
      return true;
    }
    // Each lane counts the splits of one sequence, 32 sequences at a time.
    const int lane = threadIdx.x % 32;
    for (int first = 0; first < batch; first += 32) {
      const int length = first + lane < batch ? lengths[first + lane] : 0;
      const int own_width = split_of(length, most_splits);
      const int count = first + lane < batch ? (pages_of(length) + own_width - 1) / own_width : 0;
      const int end = warp_running_sum(count);
      if (const unsigned reached = __ballot_sync(~0u, split < end)) {
        const int owner = __ffs(reached) - 1;
        sequence = first + owner;
        split -= __shfl_sync(~0u, end - count, owner);
        width = __shfl_sync(~0u, own_width, owner);
        return true;
      }
      split -= __shfl_sync(~0u, end, 31);
    }
    return false;
  }

  // The kernels keep a row's softmax as a maximum in base 2 and a sum relative to it. A row with
  // no key gets +inf, as in FlashMLA.
  __device__ void write_lse(int sequence, int row, float max_log2, float sum) const {
    if (row >= tokens * heads) return;
    const int token = token_of(row);
    lse[(size_t(sequence) * heads + row - token * heads) * tokens + token] =
        sum > 0 ? (max_log2 + __log2f(sum)) * float(M_LN2) : INFINITY;
  }

  __device__ static int warp_running_sum(int value) {
    for (int step = 1; step < 32; step *= 2) {
      const int below = __shfl_up_sync(~0u, value, step);
      if (threadIdx.x % 32 >= step) value += below;
    }
    return value;
  }
#endif
};

#ifdef __CUDACC__
// Where a split's partial result goes, shifted so that indexing it like the output lands there.
__device__ inline __nv_bfloat16* partial_rows(void* partials, int sequence, int split,
                                              int most_splits, int elements_per_sequence) {
  const size_t shift = size_t(sequence) * (most_splits - 1) + split;
  return static_cast<__nv_bfloat16*>(partials) + shift * elements_per_sequence;
}

__device__ inline float4 widen_bfloat16x4(uint2 packed) {
  return {__uint_as_float(packed.x << 16), __uint_as_float(packed.x & 0xffff0000u),
          __uint_as_float(packed.y << 16), __uint_as_float(packed.y & 0xffff0000u)};
}
#endif
