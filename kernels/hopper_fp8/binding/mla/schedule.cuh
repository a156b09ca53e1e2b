// Divides a batch evenly over the blocks, by the lengths that it has when the kernel runs.
//
// The sequences lie end to end on a line. Each takes a fixed cost, for its query and its result,
// and then one unit for each page. The line is cut into equal parts, one for each blockIdx.y. Every
// block works this out for itself, so there is no plan that could be out of date.
#pragma once

#include <climits>

#include "decode.h"
#include "ptx.cuh"
#include "results.cuh"

namespace hopper_fp8::mla {

// The pages of one sequence that lie in one part.
struct alignas(16) Segment {
  int sequence;
  int first_page;
  int pages;  // 0 after a part's last segment
  int length;
  int slot;  // for its partial result, or kUnsplit
};

template <int kRows>
class Schedule {
  static constexpr int kSequenceCost = kRows > 32 ? 2 : 1;
  // With less, a part's partial result would cost more time than the split saves.
  static constexpr int kLeastPartCost = kRows > 32 ? 2 : 1;

 public:
  // A whole warp calls this.
  __device__ explicit Schedule(const Problem& problem) : problem_(problem) {
    const int lane = threadIdx.x % 32;
    int total = 0;
    for (int first = 0; first < problem.batch; first += 256) {
#pragma unroll
      for (int i = 0; i < 256; i += 32) total += cost_of(first + i + lane);
    }
    total = __reduce_add_sync(kAllLanes, total);
    part_cost_ = max((total - 1) / gridDim.y + 1, kLeastPartCost);

    // Pass over the sequences that end before this part, 32 at a time.
    for (; sequence_ < problem.batch; sequence_ += 32) {
      const int cost = cost_of(sequence_ + lane);
      const int cost_of_all = __reduce_add_sync(kAllLanes, cost);
      if (start_ + cost_of_all > part_start()) {
        const bool passed = start_ + running_sum(cost) <= part_start();
        sequence_ += __popc(__ballot_sync(kAllLanes, passed));
        start_ += __reduce_add_sync(kAllLanes, passed ? cost : 0);
        break;
      }
      start_ += cost_of_all;
    }
  }

  // The sequence that an earlier part began and this one continues. Call it before `next`.
  __device__ SplitSequence continued() const {
    const int first_page_at = start_ + kSequenceCost;
    if (sequence_ >= problem_.batch || first_page_at >= part_start()) return {};
    const int first_part = first_page_at / part_cost_;
    const int last_part = (start_ + cost_of(sequence_) - 1) / part_cost_;
    return {sequence_, first_part, last_part - first_part + 1};
  }

  __device__ Segment next() {
    const int first_page_at = start_ + kSequenceCost;
    const int room = part_start() + part_cost_ - first_page_at;
    if (sequence_ >= problem_.batch || room <= 0) return {};
    const int length = length_of(sequence_), all_pages = pages_of(length);
    const int first_page = max(part_start() - first_page_at, 0);
    const int pages = min(all_pages, room) - first_page;
    start_ = first_page_at + all_pages;
    return {sequence_++, first_page, pages, length,
            pages == all_pages ? kUnsplit : slot_of(blockIdx.y, first_page == 0)};
  }

 private:
  __device__ int part_start() const { return blockIdx.y * part_cost_; }

  // A wrong length must not lead outside the table.
  __device__ int length_of(int sequence) const {
    const int most = min(problem_.table_width, INT_MAX / kPageKeys) * kPageKeys;
    return max(0, min(problem_.lengths[sequence], most));
  }

  // 0 past the batch. It loads a length even then, since a branch would keep loads apart.
  __device__ int cost_of(int sequence) const {
    const int pages = pages_of(length_of(min(sequence, problem_.batch - 1)));
    return (kSequenceCost + pages) * (sequence < problem_.batch);
  }

  const Problem& problem_;
  int part_cost_;
  int sequence_ = 0;  // the next one
  int start_ = 0;     // its place on the line
};

}  // namespace hopper_fp8::mla
