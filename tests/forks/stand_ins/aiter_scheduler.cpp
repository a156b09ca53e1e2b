// Runs AITER's own metadata kernel and its launcher on the host, as a warp of one lane.
// The test supplies their text, less the <<<...>>>. Everything else here is a stand-in.
#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <vector>

#define __global__
#define __shared__
#define __launch_bounds__(...)
#define CK_TILE_DEVICE inline
#define CK_TILE_HOST_DEVICE inline
#define TORCH_CHECK(condition, ...) \
  if (!(condition)) std::abort();

using std::min;
uint8_t p_smem[1 << 16];
static int compute_units;

namespace ck_tile {
using std::max, std::min;
constexpr int get_warp_size() { return 1; }
constexpr int get_lane_id() { return 0; }
constexpr int integer_divide_ceil(int x, int y) { return (x + y - 1) / y; }
int integer_least_multiple(int, int);
int next_power_of_two(int);
int warp_shuffle_up(int, int);
}  // namespace ck_tile

namespace aiter {
template <typename T>
struct AddFunctor;
template <template <typename> class, typename T, int>
T warpReduce(T value) {
  return value;
}
}  // namespace aiter

using hipStream_t = void*;
using hipDevice_t = int;
struct dim3 {
  dim3(int, int, int) {}
};
struct hipDeviceProp_t {
  int multiProcessorCount = compute_units, warpSize = 1;
  int maxSharedMemoryPerMultiProcessor = sizeof p_smem;
};
void hipGetDevice(int* device) { *device = 0; }
void hipGetDeviceProperties(hipDeviceProp_t*, int) {}

namespace at::hip {
hipStream_t getCurrentHIPStream() { return nullptr; }
}  // namespace at::hip

namespace torch {
struct Tensor {
  void* data;
  int64_t rows;

  int64_t size(int) const { return rows; }
  template <typename T>
  T* data_ptr() const {
    return static_cast<T*>(data);
  }
};
}  // namespace torch

#include "v1_2_device.cuh"

// `t` has the two indptr inputs, and then the six outputs.
extern "C" void schedule(int units, int heads, int tokens, torch::Tensor* t) {
  compute_units = units;
  get_mla_metadata_v1_2_device(t[0], t[1], heads, 1, true, 16, tokens, tokens, -1, -1, t[2], t[3],
                               t[4], t[5], t[6], t[7]);
}
