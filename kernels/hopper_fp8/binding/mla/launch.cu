// Chooses the grid, lays out the workspace and launches the two kernels.
#include <cudaTypedefs.h>

#include <algorithm>

#include "attend.cuh"
#include "combine.cuh"
#include "decode.h"

namespace hopper_fp8::mla {

namespace {

// The float32 sums of 64 rows fill half of a multiprocessor's registers.
constexpr int kMostRowsPerBlock = 64;

// (blocks of rows, parts of the batch), with at most one block for each multiprocessor if possible.
dim3 attend_grid(const Problem& problem, int multiprocessors) {
  const int row_blocks = (problem.rows() - 1) / kMostRowsPerBlock + 1;
  return dim3(row_blocks, std::clamp(multiprocessors / row_blocks, 1, kMostParts));
}

size_t partial_rows(const Problem& problem, int parts) {
  return parts > 1 ? size_t(parts) * kSlotsPerPart * problem.rows() : 0;
}

Workspace lay_out(void* memory, size_t partial_rows) {
  auto* strips = static_cast<PartialStrip*>(memory);
  auto* log2_sums = reinterpret_cast<float*>(strips + partial_rows * kStripsPerRow);
  return {strips, log2_sums, reinterpret_cast<SplitSequence*>(log2_sums + partial_rows)};
}

// Describes (matrices, rows, 576) bytes so that one copy brings `box_rows` rows as swizzled panels.
cudaError_t describe(CUtensorMap& map, const void* data, int matrices, int rows, int box_rows) {
  static const auto encode = [] {
    void* function = nullptr;
    cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &function, 12000, cudaEnableDefault);
    return reinterpret_cast<PFN_cuTensorMapEncodeTiled_v12000>(function);
  }();
  if (!encode) return cudaErrorInsufficientDriver;
  const cuuint64_t sizes[] = {kPanelWidth, cuuint64_t(rows), kKeyPanels, cuuint64_t(matrices)};
  const cuuint64_t strides[] = {kKeyWidth, kPanelWidth, cuuint64_t(rows) * kKeyWidth};
  const cuuint32_t box[] = {kPanelWidth, cuuint32_t(box_rows), kKeyPanels, 1};
  const cuuint32_t steps[] = {1, 1, 1, 1};
  const CUresult result =
      encode(&map, CU_TENSOR_MAP_DATA_TYPE_UINT8, 4, const_cast<void*>(data), sizes, strides, box,
             steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_64B,
             CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  return result == CUDA_SUCCESS ? cudaSuccess : cudaErrorInvalidValue;
}

// The kernel may start before the previous one ends, so it must call wait_for_previous_kernel.
template <typename... Arguments>
cudaError_t launch_early(void (*kernel)(Arguments...), dim3 grid, int threads, size_t shared_bytes,
                         cudaStream_t stream, const Arguments&... arguments) {
  cudaLaunchAttribute early = {cudaLaunchAttributeProgrammaticStreamSerialization};
  early.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config = {grid, dim3(threads), shared_bytes, stream, &early, 1};
  return cudaLaunchKernelEx(&config, kernel, arguments...);
}

template <int kRows>
cudaError_t attend(const Problem& problem, const Workspace& workspace, dim3 grid,
                   cudaStream_t stream) {
  constexpr size_t kSharedBytes = sizeof(Pipeline<kRows>);
  if (const cudaError_t error = cudaFuncSetAttribute(
          attend_kernel<kRows>, cudaFuncAttributeMaxDynamicSharedMemorySize, kSharedBytes)) {
    return error;
  }
  TensorMaps maps;
  if (const cudaError_t error = describe(maps.q, problem.q, problem.batch, problem.rows(), kRows)) {
    return error;
  }
  if (const cudaError_t error =
          describe(maps.cache, problem.cache, problem.cache_pages, kPageKeys, kPageKeys)) {
    return error;
  }
  return launch_early(attend_kernel<kRows>, grid, kAttendThreads, kSharedBytes, stream, maps,
                      problem, workspace);
}

}  // namespace

size_t workspace_bytes(const Problem& problem, int multiprocessors) {
  const int parts = attend_grid(problem, multiprocessors).y;
  return partial_rows(problem, parts) * (kStripsPerRow * sizeof(PartialStrip) + sizeof(float)) +
         parts * sizeof(SplitSequence);
}

cudaError_t decode(const Problem& problem, int multiprocessors, void* memory, cudaStream_t stream) {
  const dim3 grid = attend_grid(problem, multiprocessors);
  const int rows = problem.rows(), parts = grid.y;
  const Workspace workspace = lay_out(memory, partial_rows(problem, parts));
  const auto attend_to_rows = rows <= 16 ? attend<16> : rows <= 32 ? attend<32> : attend<64>;
  const cudaError_t error = attend_to_rows(problem, workspace, grid, stream);
  if (error || parts == 1) return error;
  return launch_early(combine_kernel, dim3(grid.x, parts - 1), kCombineThreads, 0, stream, problem,
                      workspace);
}

}  // namespace hopper_fp8::mla
