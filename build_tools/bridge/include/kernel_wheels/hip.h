// The names that hipify gives torch's CUDA API. A ROCm torch calls its GPUs "cuda" too, so these
// are the same classes.
#pragma once

#ifndef KERNEL_WHEELS_BACKEND_ROCM
#error "this unit includes torch's HIP headers, but the recipe's library.backend is not rocm"
#endif

#include <kernel_wheels/cuda.h>

#define C10_HIP_CHECK C10_CUDA_CHECK
#define C10_HIP_KERNEL_LAUNCH_CHECK C10_CUDA_KERNEL_LAUNCH_CHECK

KW_BEGIN(c10::hip)

using cuda::current_device;
using cuda::device_count;
using cuda::getStreamFromPool;

using HIPStream = cuda::CUDAStream;
using HIPGuard = cuda::CUDAGuard;
using OptionalHIPGuard = cuda::OptionalCUDAGuard;
using HIPStreamGuard = cuda::CUDAStreamGuard;

using HIPStreamMasqueradingAsCUDA = HIPStream;
using HIPGuardMasqueradingAsCUDA = HIPGuard;
using OptionalHIPGuardMasqueradingAsCUDA = OptionalHIPGuard;
using HIPStreamGuardMasqueradingAsCUDA = HIPStreamGuard;

inline HIPStream getCurrentHIPStream(DeviceIndex index = -1) {
  return cuda::getCurrentCUDAStream(index);
}
inline HIPStream getCurrentHIPStreamMasqueradingAsCUDA(DeviceIndex index = -1) {
  return getCurrentHIPStream(index);
}
inline void setCurrentHIPStream(HIPStream stream) { cuda::setCurrentCUDAStream(stream); }
inline void setCurrentHIPStreamMasqueradingAsCUDA(HIPStream stream) { setCurrentHIPStream(stream); }

KW_END

namespace at::hip {
using namespace c10::hip;
}
