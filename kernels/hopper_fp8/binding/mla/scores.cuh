// The scores: one warpgroup that turns each page into FP8 attention weights.
#pragma once

#include "pipeline.cuh"
#include "results.cuh"

namespace hopper_fp8::mla {

// A thread's scores of one page: 16 keys of two rows, in wgmma's layout.
struct PageScores {
  float all[32];

  __device__ float& at(int half, int i) { return all[i / 2 * 4 + half * 2 + i % 2]; }
  __device__ static int key(int i) { return i / 2 * 8 + threadIdx.x % 4 * 2 + i % 2; }
};

// One row's softmax in base 2. Four neighbouring lanes share the row.
//
// Weights are relative to their own page's largest score, not to the largest so far. So they use
// e4m3's whole range, even after a key that outweighs all others.
class RowSoftmax {
  static constexpr float kLargestWeightLog2 = 7;
  // How far a page's unit may lie below the largest so far. It keeps the sums inside float32.
  static constexpr float kDeepestUnitLog2 = 40;

 public:
  // Replaces the scores by weights. Returns the factor that brings earlier sums to their unit.
  __device__ float weigh(PageScores& scores, int half) {
    float largest = scores.at(half, 0);
#pragma unroll
    for (int i = 1; i < 16; ++i) largest = fmaxf(largest, scores.at(half, i));
    largest = fmaxf(largest, __shfl_xor_sync(kAllLanes, largest, 1));
    largest = fmaxf(largest, __shfl_xor_sync(kAllLanes, largest, 2));
    largest_ = fmaxf(largest_, largest);
    const float unit = fmaxf(largest, largest_ - kDeepestUnitLog2) - kLargestWeightLog2;
    const float rescale = fast_exp2(unit_ - unit);
    unit_ = unit;
    sum_ *= rescale;
#pragma unroll
    for (int i = 0; i < 16; ++i) sum_ += scores.at(half, i) = fast_exp2(scores.at(half, i) - unit);
    return rescale;
  }

  // Call it once, after the last page.
  __device__ void sum_over_lanes() {
    sum_ += __shfl_xor_sync(kAllLanes, sum_, 1);
    sum_ += __shfl_xor_sync(kAllLanes, sum_, 2);
  }

  __device__ float inverse_sum() const { return sum_ == 0 ? 0 : __fdividef(1, sum_); }
  __device__ float log2_sum() const { return unit_ + __log2f(sum_); }

 private:
  float largest_ = kBelowAnyScore, unit_ = kBelowAnyScore, sum_ = 0;
};

template <int kRows>
__device__ void multiply_query_by_keys(PageScores& scores, const void* query, const void* page) {
  const SharedOperand a(query), b(page);
  begin_products();
#pragma unroll
  for (int column = 0; column < kKeyWidth; column += kStepWidth) {
    const int panel_start = column / kPanelWidth * kPanelWidth, within = column % kPanelWidth;
    multiply(scores.all, a.descriptor(panel_start * kRows + within),
             b.descriptor(panel_start * kPageKeys + within), column > 0);
  }
  commit_products();
  wait_for_products(scores.all);
}

// Hides the zeros before a page's keys, and the last `future_keys` keys of the sequence.
__device__ inline void mask(PageScores& scores, int half, int keys_left, int future_keys) {
  const int begin = zero_rows_before(keys_left), end = begin + keys_left - future_keys;
#pragma unroll
  for (int i = 0; i < 16; ++i) {
    if (PageScores::key(i) < begin || PageScores::key(i) >= end) scores.at(half, i) = -INFINITY;
  }
}

// Within each 16 keys, lane c's keys 2c, 2c + 1, 2c + 8 and 2c + 9 go side by side. The values'
// transposed loads give the same order.
__device__ inline void store_weights(uint8_t* panel, int row, PageScores& weights, int half) {
#pragma unroll
  for (int piece = 0; piece < 4; ++piece) {
    const int i = 4 * piece;
    reinterpret_cast<uint32_t*>(panel + swizzled(row, piece))[threadIdx.x % 4] =
        pack_e4m3(weights.at(half, i), weights.at(half, i + 1), weights.at(half, i + 2),
                  weights.at(half, i + 3));
  }
}

__device__ inline void write_log_sum(const Problem& problem, const Workspace& workspace,
                                     const Segment& segment, int row, float log2_sum) {
  if (row >= problem.rows()) return;
  if (segment.slot == kUnsplit) {
    write_lse(problem, segment.sequence, row, log2_sum);
  } else {
    workspace.log2_sums[segment.slot * problem.rows() + row] = log2_sum;
  }
}

template <int kRows>
__device__ void score_pages(const Problem& problem, const Workspace& workspace,
                            Pipeline<kRows>& pipe, int warp) {
  using Pipe = Pipeline<kRows>;
  const float scale = problem.softmax_scale * float(M_LOG2E) * descale(problem.descale_q) *
                      descale(problem.descale_k);
  const bool has_rows = kRows == 64 || warp < kRows / kRowsPerScoreWarp;
  const bool leads_row = threadIdx.x % 4 == 0;
  const int upper_row = warp * kRowsPerScoreWarp + threadIdx.x % 32 / 4;
  const int rows[2] = {upper_row, upper_row + 8};
  const int first_row = blockIdx.x * kRows;
  const int most_future_keys = problem.causal ? problem.tokens - 1 : 0;

  RingPlace<Pipe::kStages> stage;
  RingPlace<Pipe::kQueries> query;
  for (unsigned count = 0;; ++count, query.advance()) {
    pipe.page_loaded[stage.index].wait(stage.parity);
    const Segment& segment = pipe.segments[count % Pipe::kSegments];
    if (segment.pages == 0) return;
    pipe.query_loaded[query.index].wait(query.parity);

    RowSoftmax softmax[2];
    int keys_left = segment.length - segment.first_page * kPageKeys;
    for (int pages_left = segment.pages; pages_left > 0;
         --pages_left, keys_left -= kPageKeys, stage.advance()) {
      PageScores scores;
      pipe.page_loaded[stage.index].wait(stage.parity);
      multiply_query_by_keys<kRows>(scores, pipe.queries[query.index], pipe.pages[stage.index]);
      sync_warpgroup();  // no warp still reads the query, or the panel that the weights replace
      if (pages_left == 1 && threadIdx.x % 128 == 0) pipe.query_free[query.index].arrive();
      if (!has_rows) continue;

#pragma unroll
      for (float& score : scores.all) score *= scale;
      if (keys_left - most_future_keys < kPageKeys) {
#pragma unroll
        for (int half = 0; half < 2; ++half) {
          const int token = (first_row + rows[half]) / problem.heads;
          mask(scores, half, keys_left, max(most_future_keys - token, 0));
        }
      }
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        const float rescale = softmax[half].weigh(scores, half);
        if (leads_row) pipe.rescales[stage.index][rows[half]] = rescale;
        store_weights(pipe.weights(stage.index), rows[half], scores, half);
      }
      if (pages_left == 1) {
#pragma unroll
        for (int half = 0; half < 2; ++half) {
          softmax[half].sum_over_lanes();
          if (leads_row) {
            pipe.inverse_sums[count % Pipe::kSegments][rows[half]] = softmax[half].inverse_sum();
          }
        }
      }
      fence_async_proxy();
      pipe.weights_ready[stage.index].arrive_as_warp();
    }
    if (has_rows && leads_row) {
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        write_log_sum(problem, workspace, segment, first_row + rows[half],
                      softmax[half].log2_sum());
      }
    }
  }
}

}  // namespace hopper_fp8::mla
