// Where results go: to the caller's tensors, or to the workspace if their sequence is split.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cmath>

#include "decode.h"

namespace hopper_fp8::mla {

// The 8 numbers of an output row that one thread holds. Pair i of strip 8p + g is at column
// 64p + 16i + 2g.
struct Strip {
  float2 pairs[4];
};
constexpr int kStripsPerRow = kValueWidth / 8;

// Before descale_k, a partial result is a mean of e4m3 numbers, so float16 has the range for it.
using PartialStrip = uint4;

// A sequence whose pages lie in `parts` parts of the schedule, from `first_part` on.
struct alignas(16) SplitSequence {
  int sequence, first_part, parts;
};

// A part has two slots for partial results: one for the sequence that it continues, and one for the
// sequence that it begins but does not finish.
constexpr int kSlotsPerPart = 2;
constexpr int kUnsplit = -1;

__device__ inline int slot_of(int part, bool begins_sequence) {
  return part * kSlotsPerPart + begins_sequence;
}

struct Workspace {
  PartialStrip* strips;      // (slots, rows, kStripsPerRow)
  float* log2_sums;          // (slots, rows); -inf for a row without keys
  SplitSequence* continued;  // (parts); `parts` is 0 where a part continues no sequence
};

// A maximum starts here, not at -inf, so that a row without keys computes no NaN.
constexpr float kBelowAnyScore = -1e30f;

__device__ inline float descale(const float* given) { return given ? *given : 1.0f; }

__device__ inline void write_out(const Problem& problem, int sequence, int row, unsigned index,
                                 const Strip& strip, float factor) {
  const size_t row_in_batch = size_t(sequence) * problem.rows() + row;
  auto* pairs = static_cast<__nv_bfloat162*>(problem.out) + row_in_batch * (kValueWidth / 2) +
                (index / 8 * 32 + index % 8);
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    pairs[8 * i] = __floats2bfloat162_rn(strip.pairs[i].x * factor, strip.pairs[i].y * factor);
  }
}

__device__ inline void write_partial(const Workspace& workspace, size_t row_in_workspace,
                                     unsigned index, const Strip& strip, float factor) {
  const auto pair = [&](int i) {
    const __half2_raw raw = __floats2half2_rn(strip.pairs[i].x * factor, strip.pairs[i].y * factor);
    return uint32_t{raw.x} | uint32_t{raw.y} << 16;
  };
  workspace.strips[row_in_workspace * kStripsPerRow + index] = {pair(0), pair(1), pair(2), pair(3)};
}

__device__ inline Strip widened(PartialStrip packed) {
  const auto pair = [](uint32_t bits) {
    return __half22float2(__half2_raw{uint16_t(bits), uint16_t(bits >> 16)});
  };
  return {{pair(packed.x), pair(packed.y), pair(packed.z), pair(packed.w)}};
}

// A row without keys gets +inf, as in FlashMLA.
__device__ inline void write_lse(const Problem& problem, int sequence, int row, float log2_sum) {
  const int token = row / problem.heads, head = row % problem.heads;
  problem.lse[(sequence * problem.heads + head) * problem.tokens + token] =
      log2_sum == -INFINITY ? INFINITY : log2_sum * float(M_LN2);
}

}  // namespace hopper_fp8::mla
