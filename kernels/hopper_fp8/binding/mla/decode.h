// FP8 MLA decode, without torch: what a caller gives, and how it launches the kernels.
#pragma once

#include <cuda_runtime.h>

#include <cstddef>
#include <cstdint>

namespace hopper_fp8::mla {

constexpr int kPageKeys = 64;
constexpr int kKeyWidth = 576;
constexpr int kValueWidth = 512;

// All pointers are on the device, and all arrays are dense.
struct Problem {
  const void* q;             // (batch, tokens, heads, 576) e4m3, 16-byte aligned
  const void* cache;         // (cache_pages, 64, 576) e4m3, 16-byte aligned
  const int* block_table;    // (batch, table_width)
  const int* lengths;        // (batch)
  const float* descale_q;    // null for 1
  const float* descale_k;    // null for 1
  void* out;                 // (batch, tokens, heads, 512) bfloat16
  float* lse;                // (batch, heads, tokens)
  int batch, tokens, heads;  // heads is a multiple of 8
  int cache_pages, table_width;
  float softmax_scale;
  bool causal;

  // A row is one head of one query token.
  __host__ __device__ int rows() const { return tokens * heads; }
};

// An empty sequence gets one page, fully masked, so that some block writes its result.
__host__ __device__ inline int pages_of(int length) {
  return length > 0 ? (length - 1) / kPageKeys + 1 : 1;
}

size_t workspace_bytes(const Problem& problem, int multiprocessors);

// Enqueues the kernels on the current device. `workspace` is 16-byte aligned and may hold anything.
cudaError_t decode(const Problem& problem, int multiprocessors, void* workspace,
                   cudaStream_t stream);

}  // namespace hopper_fp8::mla
