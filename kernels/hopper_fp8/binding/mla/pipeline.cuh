// A block's shared memory, through which pages pass from the loader to the scores and the values.
#pragma once

#include "decode.h"
#include "ptx.cuh"
#include "schedule.cuh"
#include "wgmma.cuh"

namespace hopper_fp8::mla {

constexpr int kKeyPanels = kKeyWidth / kPanelWidth;
constexpr int kValuePanels = kValueWidth / kPanelWidth;  // one for each warp of values
constexpr int kRowsPerScoreWarp = 16;

// A place in a ring of buffers, and the parity of the barriers' phase in this round.
template <int kSize>
struct RingPlace {
  int index = 0, parity = 0;

  __device__ void advance() {
    if (++index == kSize) index = 0, parity ^= 1;
  }
};

template <int kRows>
struct Pipeline {
  static constexpr int kStages = 3;  // more would fit, but are no faster
  static constexpr int kQueries = 2;
  // The loader is at most kStages segments ahead of the values, so this ring needs no barriers.
  static constexpr int kSegments = 8;
  static_assert(kSegments > kStages + 1);

  // With fewer than 64 rows, wgmma reads past a query's panel. Nothing uses those rows' scores.
  alignas(1024) uint8_t queries[kQueries][kKeyPanels][kRows * kPanelWidth];
  alignas(1024) uint8_t pages[kStages][kKeyPanels][kPageKeys * kPanelWidth];
  // What each row's result so far is multiplied by, before this stage's page is added.
  alignas(8) float rescales[kStages][kRows];
  alignas(8) float inverse_sums[kSegments][kRows];
  Segment segments[kSegments];  // each is ready when its first page is

  Barrier query_loaded[kQueries], query_free[kQueries];
  Barrier page_loaded[kStages], weights_ready[kStages], page_free[kStages];

  // A page's last panel holds no values, so its attention weights (rows x keys) replace it.
  __device__ uint8_t* weights(int stage) { return pages[stage][kValuePanels]; }

  __device__ void init_barriers() {
    for (int i = 0; i < kQueries; ++i) {
      query_loaded[i].init(1);
      query_free[i].init(1);
    }
    for (int i = 0; i < kStages; ++i) {
      page_loaded[i].init(1);
      weights_ready[i].init(kRows / kRowsPerScoreWarp);
      page_free[i].init(kValuePanels);
    }
    fence_async_proxy();
  }
};

// A page that is not full is loaded shifted, so that zeros come first and its keys last. What the
// cache holds beyond a sequence, which may be NaN, is never read.
__device__ inline int zero_rows_before(int keys_left) { return max(kPageKeys - keys_left, 0); }

}  // namespace hopper_fp8::mla
