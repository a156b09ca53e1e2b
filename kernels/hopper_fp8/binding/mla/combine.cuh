// The second kernel: merges the partial results of each split sequence.
//
// The blocks of the parts that continue a sequence share its rows. So the more partial results a
// sequence has, the more threads merge them.
#pragma once

#include "ptx.cuh"
#include "results.cuh"

namespace hopper_fp8::mla {

// One block fills a multiprocessor. Smaller ones would crowd onto the first few that become free.
constexpr int kCombineThreads = 512;
// A thread loads all that it merges at once: at most 16 parts, and 16 lanes may share a strip.
constexpr int kMostParts = 256;

// Some strips of a row, summed over parts. A part's weight is 2 to the power of its log2_sum.
template <int kStrips, int kPartsAtOnce>
struct WeightedStrips {
  static constexpr int kThreadsPerRow = kStripsPerRow / kStrips;

  Strip strips[kStrips] = {};
  float unit = kBelowAnyScore, weight = 0;

  template <typename Change>
  __device__ void change_sums(Change change) {
    weight = change(weight);
#pragma unroll
    for (Strip& strip : strips) {
#pragma unroll
      for (float2& pair : strip.pairs) pair = {change(pair.x), change(pair.y)};
    }
  }

  __device__ void raise_unit(float higher) {
    const float rescale = fast_exp2(unit - higher);
    unit = higher;
    change_sums([&](float sum) { return sum * rescale; });
  }

  __device__ void add(const PartialStrip (&partials)[kStrips], float log2_sum) {
    const float factor = fast_exp2(log2_sum - unit);
    weight += factor;
#pragma unroll
    for (int s = 0; s < kStrips; ++s) {
      const Strip partial = widened(partials[s]);
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        strips[s].pairs[i].x += partial.pairs[i].x * factor;
        strips[s].pairs[i].y += partial.pairs[i].y * factor;
      }
    }
  }

  // Adds the sequence's parts `first`, `first + stride` and so on, up to kPartsAtOnce of them.
  __device__ void add_parts(const Workspace& workspace, const SplitSequence& split, int rows,
                            int row, int index, int first, int stride) {
    PartialStrip partials[kPartsAtOnce][kStrips];
    float log2_sums[kPartsAtOnce], highest = unit;
#pragma unroll
    for (int i = 0; i < kPartsAtOnce; ++i) {
      // Repeating the last part needs no branch, which would keep the loads apart.
      const int part = min(first + i * stride, split.parts - 1);
      const unsigned at = slot_of(split.first_part + part, part == 0) * rows + row;
      log2_sums[i] = workspace.log2_sums[at];
      highest = fmaxf(highest, log2_sums[i]);
      const PartialStrip* of_row = workspace.strips + (at * kStripsPerRow + index);
#pragma unroll
      for (int s = 0; s < kStrips; ++s) partials[i][s] = of_row[s * kThreadsPerRow];
    }
    raise_unit(highest);
#pragma unroll
    for (int i = 0; i < kPartsAtOnce; ++i) {
      add(partials[i], first + i * stride < split.parts ? log2_sums[i] : -INFINITY);
    }
  }

  // Sums over the lanes that are a multiple of `distance` apart.
  __device__ void sum_over_lanes(int distance) {
    float highest = unit;
    for (int step = distance; step < 32; step *= 2) {
      highest = fmaxf(highest, __shfl_xor_sync(kAllLanes, highest, step));
    }
    raise_unit(highest);
    for (int step = distance; step < 32; step *= 2) {
      change_sums([&](float sum) { return sum + __shfl_xor_sync(kAllLanes, sum, step); });
    }
  }
};

// Each thread takes kStrips strips at a time. 2^sharing_log2 lanes divide their parts between them.
template <int kStrips, int kPartsAtOnce>
__device__ void merge(const Problem& problem, const Workspace& workspace,
                      const SplitSequence& split, int block, int sharing_log2) {
  using Sum = WeightedStrips<kStrips, kPartsAtOnce>;
  const float value_scale = descale(problem.descale_k);
  const int blocks = (split.parts - 1) * gridDim.x, warps = blocks * (kCombineThreads / 32);
  const int warp = threadIdx.x / 32 * blocks + block, lane = threadIdx.x % 32;
  const int sharing = 1 << sharing_log2, tasks_per_warp = 32 >> sharing_log2;
  const int first = lane >> (5 - sharing_log2);

  for (unsigned task = warp * tasks_per_warp + (lane & (tasks_per_warp - 1));
       task < problem.rows() * Sum::kThreadsPerRow; task += warps * tasks_per_warp) {
    const int row = task / Sum::kThreadsPerRow, index = task % Sum::kThreadsPerRow;
    Sum sum;
    sum.add_parts(workspace, split, problem.rows(), row, index, first, sharing);
    if (sharing > 1) sum.sum_over_lanes(tasks_per_warp);
    if (first > 0) continue;
    const float factor = sum.weight == 0 ? 0 : __fdividef(value_scale, sum.weight);
#pragma unroll
    for (int s = 0; s < kStrips; ++s) {
      write_out(problem, split.sequence, row, index + s * Sum::kThreadsPerRow, sum.strips[s],
                factor);
    }
    if (index == 0) write_lse(problem, split.sequence, row, sum.unit + __log2f(sum.weight));
  }
}

// The grid is the decode kernel's without its first part, which continues no sequence.
static __global__ void __launch_bounds__(kCombineThreads, 1)
    combine_kernel(const Problem problem, const Workspace workspace) {
  let_next_kernel_launch();
  wait_for_previous_kernel();
  const int part = blockIdx.y + 1;
  const SplitSequence split = workspace.continued[part];
  if (split.parts == 0) return;
  const int block = (part - split.first_part - 1) * gridDim.x + blockIdx.x;
  if (split.parts <= 2) {
    merge<4, 2>(problem, workspace, split, block, 0);
  } else if (split.parts <= 4) {
    merge<2, 4>(problem, workspace, split, block, 0);
  } else if (split.parts <= 8) {
    merge<2, 8>(problem, workspace, split, block, 0);
  } else {
    merge<1, 16>(problem, workspace, split, block, 32 - __clz((split.parts - 1) / 16));
  }
}

}  // namespace hopper_fp8::mla
