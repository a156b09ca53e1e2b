// The decode kernel. A block has up to kRows rows (blockIdx.x) for one part of the batch
// (blockIdx.y).
#pragma once

#include "loader.cuh"
#include "scores.cuh"
#include "values.cuh"

namespace hopper_fp8::mla {

// Warpgroup 0 loads, 1 scores, and 2 and 3 sum the values.
constexpr int kAttendThreads = 4 * 128;
constexpr int kLoaderRegisters = 32, kScoreRegisters = 80, kValueRegisters = 200;
static_assert((kLoaderRegisters + kScoreRegisters + 2 * kValueRegisters) * 128 == 64 * 1024);

template <int kRows>
__global__ void __launch_bounds__(kAttendThreads, 1)
    attend_kernel(const __grid_constant__ TensorMaps maps, const __grid_constant__ Problem problem,
                  const __grid_constant__ Workspace workspace) {
  extern __shared__ __align__(1024) uint8_t shared_memory[];
  auto& pipe = *reinterpret_cast<Pipeline<kRows>*>(shared_memory);
  // The shuffle tells the compiler that all lanes have the same number.
  const int warp = __shfl_sync(kAllLanes, threadIdx.x / 32, 0);
  if (threadIdx.x == 0) {
    prefetch_tensor_map(maps.q);
    prefetch_tensor_map(maps.cache);
    pipe.init_barriers();
  }
  __syncthreads();
  wait_for_previous_kernel();
  let_next_kernel_launch();

  if (warp < 4) {
    shrink_registers<kLoaderRegisters>();
    if (warp > 0) return;
    Schedule<kRows> schedule(problem);
    if (threadIdx.x > 0) return;
    if (blockIdx.x == 0) workspace.continued[blockIdx.y] = schedule.continued();
    load_pages(problem, maps, schedule, pipe);
  } else if (warp < 8) {
    shrink_registers<kScoreRegisters>();
    score_pages(problem, workspace, pipe, warp - 4);
  } else {
    grow_registers<kValueRegisters>();
    sum_values(problem, workspace, pipe, warp - 8);
  }
}

}  // namespace hopper_fp8::mla
