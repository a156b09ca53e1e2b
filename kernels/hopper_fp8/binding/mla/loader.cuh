// The loader: one thread that follows the schedule and keeps TMA copies in flight.
#pragma once

#include "pipeline.cuh"

namespace hopper_fp8::mla {

struct TensorMaps {
  CUtensorMap q, cache;
};

template <int kRows>
__device__ void load_pages(const Problem& problem, const TensorMaps& maps,
                           Schedule<kRows>& schedule, Pipeline<kRows>& pipe) {
  using Pipe = Pipeline<kRows>;
  // A page is read again only if other blocks have more rows for it.
  const uint64_t policy = l2_policy(gridDim.x == 1 ? Eviction::kFirst : Eviction::kNormal);
  RingPlace<Pipe::kStages> stage;
  RingPlace<Pipe::kQueries> query;
  for (unsigned count = 0;; ++count, query.advance()) {
    const Segment segment = schedule.next();
    pipe.page_free[stage.index].wait(stage.parity ^ 1);
    pipe.segments[count % Pipe::kSegments] = segment;
    if (segment.pages == 0) return pipe.page_loaded[stage.index].arrive();

    pipe.query_free[query.index].wait(query.parity ^ 1);
    pipe.query_loaded[query.index].arrive_expecting(sizeof(pipe.queries[0]));
    copy_box(pipe.queries[query.index], maps.q, blockIdx.x * kRows, segment.sequence,
             pipe.query_loaded[query.index], policy);

    const int* table = problem.block_table + segment.sequence * problem.table_width;
#pragma unroll 1
    for (int page = segment.first_page; page < segment.first_page + segment.pages; ++page) {
      const int page_in_cache = table[page];
      pipe.page_free[stage.index].wait(stage.parity ^ 1);
      pipe.page_loaded[stage.index].arrive_expecting(sizeof(pipe.pages[0]));
      copy_box(pipe.pages[stage.index], maps.cache,
               -zero_rows_before(segment.length - page * kPageKeys), page_in_cache,
               pipe.page_loaded[stage.index], policy);
      stage.advance();
    }
  }
}

}  // namespace hopper_fp8::mla
