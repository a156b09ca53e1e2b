// A GPU's generators, and how a kernel reads their Philox state.
#pragma once

#include <kernel_wheels/cuda.h>

KW_BEGIN(at::cuda::detail)

const Generator& getDefaultCUDAGenerator(DeviceIndex index = -1);
Generator createCUDAGenerator(DeviceIndex index = -1);

KW_END

KW_BEGIN(at::cuda::philox)

C10_HOST_DEVICE inline std::tuple<uint64_t, uint64_t> unpack(PhiloxCudaState state) {
  if (!state.captured_) return {state.seed_.val, state.offset_.val};
  return {static_cast<uint64_t>(*state.seed_.ptr), *state.offset_.ptr + state.offset_intragraph_};
}

KW_END
