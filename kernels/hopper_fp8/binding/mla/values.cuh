// The values: two warpgroups that add up each page's weighted values, and write the result.
//
// FP8 wgmma needs the keys of both operands side by side, and the cache has them in rows. So the
// product is transposed: the values are operand A, transposed on their way into registers, and the
// weights are B. Each warp has one panel of the values, as 4 slices of 16 columns.
#pragma once

#include "pipeline.cuh"
#include "results.cuh"

namespace hopper_fp8::mla {

constexpr int kSlices = 4;

// One slice of a page, as ldmatrix leaves it: each register has 2 keys of 2 columns.
struct SliceOfPage {
  uint4 steps[2];

  __device__ SliceOfPage(const void* panel, int slice) {
    const uint32_t address = shared_address(panel) + swizzled(threadIdx.x % 32, slice);
    steps[0] = load_transposed(address);
    steps[1] = load_transposed(address + kStepWidth * kPanelWidth);
  }

  // Rows g and g + 8 of the operand are columns 2g and 2g + 1 of the slice.
  __device__ uint4 operand(int step) const {
    constexpr int kEvenBytes = 0x6420, kOddBytes = 0x7531;
    const uint4& r = steps[step];
    return {__byte_perm(r.x, r.y, kEvenBytes), __byte_perm(r.x, r.y, kOddBytes),
            __byte_perm(r.z, r.w, kEvenBytes), __byte_perm(r.z, r.w, kOddBytes)};
  }
};

// The sums of one thread: one strip of rows 8j + 2c and 8j + 2c + 1, for each j.
template <int kRows>
class ValueSums {
 public:
  __device__ void add_page(Pipeline<kRows>& pipe, int stage, int parity, int panel) {
    const void* values = pipe.pages[stage][panel];
    const SharedOperand weights(pipe.weights(stage));
    pipe.page_loaded[stage].wait(parity);
    SliceOfPage loaded(values, 0);
    pipe.weights_ready[stage].wait(parity);
    float2 rescales[kRows / 8];
#pragma unroll
    for (int j = 0; j < kRows / 8; ++j) rescales[j] = row_pair(pipe.rescales[stage], j);

#pragma unroll
    for (int slice = 0; slice < kSlices; ++slice) {
      // FP8 wgmma keeps only about 14 bits of a sum, so it adds up one page, never a sequence.
      float of_page[kRows / 2];
      const uint4 first = loaded.operand(0), second = loaded.operand(1);
      begin_products();
      multiply(of_page, first, weights.descriptor(0), false);
      multiply(of_page, second, weights.descriptor(kStepWidth), true);
      commit_products();
      if (slice + 1 < kSlices) loaded = SliceOfPage(values, slice + 1);
      wait_for_products(of_page);
#pragma unroll
      for (int i = 0; i < kRows / 2; ++i) {
        const float rescale = i % 2 ? rescales[i / 4].y : rescales[i / 4].x;
        sums_[slice][i] = fmaf(sums_[slice][i], rescale, of_page[i]);
      }
    }
    pipe.page_free[stage].arrive_as_warp();
  }

  // Calls write(row, strip, inverse_sum) for this thread's rows among the first `rows`.
  template <typename Write>
  __device__ void for_each_row(int rows, const float* inverse_sums, Write write) const {
#pragma unroll
    for (int j = 0; j < kRows / 8; ++j) {
      if (8 * j >= rows) break;
      const float2 inverse = row_pair(inverse_sums, j);
#pragma unroll
      for (int e = 0; e < 2; ++e) {
        Strip strip;
#pragma unroll
        for (int slice = 0; slice < kSlices; ++slice) {
          strip.pairs[slice] = {sums_[slice][4 * j + e], sums_[slice][4 * j + 2 + e]};
        }
        write(8 * j + threadIdx.x % 4 * 2 + e, strip, e ? inverse.y : inverse.x);
      }
    }
  }

 private:
  __device__ static float2 row_pair(const float* by_row, int j) {
    return reinterpret_cast<const float2*>(by_row)[4 * j + threadIdx.x % 4];
  }

  float sums_[kSlices][kRows / 2] = {};
};

template <int kRows>
__device__ void sum_values(const Problem& problem, const Workspace& workspace,
                           Pipeline<kRows>& pipe, int panel) {
  using Pipe = Pipeline<kRows>;
  RingPlace<Pipe::kStages> stage;
  for (unsigned count = 0;; ++count) {
    pipe.page_loaded[stage.index].wait(stage.parity);
    const Segment& segment = pipe.segments[count % Pipe::kSegments];
    if (segment.pages == 0) return;

    ValueSums<kRows> sums;
    for (int pages_left = segment.pages; pages_left > 0; --pages_left, stage.advance()) {
      sums.add_page(pipe, stage.index, stage.parity, panel);
    }

    const int first_row = blockIdx.x * kRows, rows = problem.rows() - first_row;
    const unsigned index = panel * 8 + threadIdx.x % 32 / 4;
    const int sequence = segment.sequence, slot = segment.slot;
    const float* inverse_sums = pipe.inverse_sums[count % Pipe::kSegments];
    if (slot == kUnsplit) {
      const float value_scale = descale(problem.descale_k);
      sums.for_each_row(rows, inverse_sums, [&](int row, const Strip& strip, float inverse) {
        write_out(problem, sequence, first_row + row, index, strip, inverse * value_scale);
      });
    } else {
      sums.for_each_row(rows, inverse_sums, [&](int row, const Strip& strip, float inverse) {
        write_partial(workspace, slot * problem.rows() + first_row + row, index, strip, inverse);
      });
    }
  }
}

}  // namespace hopper_fp8::mla
