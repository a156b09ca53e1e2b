// Atomic addition for torch's element types.
#pragma once

#include <kernel_wheels/cuda.h>
#ifdef KERNEL_WHEELS_BACKEND_ROCM
#include <hip/hip_runtime.h>
#else
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#endif

__device__ inline float gpuAtomicAdd(float* sum, float value) { return atomicAdd(sum, value); }
__device__ inline double gpuAtomicAdd(double* sum, double value) { return atomicAdd(sum, value); }
__device__ inline int32_t gpuAtomicAdd(int32_t* sum, int32_t value) {
  return atomicAdd(sum, value);
}
__device__ inline void gpuAtomicAdd(int64_t* sum, int64_t value) {
  atomicAdd(reinterpret_cast<unsigned long long*>(sum), static_cast<unsigned long long>(value));
}
#ifdef KERNEL_WHEELS_BACKEND_ROCM
namespace kernel_wheels {
// HIP has no atomics of 16 bits, so this replaces the whole word around the value.
template <typename T>
__device__ T add_in_word(T* sum, T value) {
  const auto address = reinterpret_cast<uintptr_t>(sum);
  const auto word = reinterpret_cast<unsigned*>(address & ~uintptr_t{3});
  const unsigned shift = (address & 2) * 8;
  for (unsigned seen = *word;;) {
    const T old(static_cast<unsigned short>(seen >> shift), T::from_bits());
    const T next = static_cast<float>(old) + static_cast<float>(value);
    const unsigned expected = seen;
    seen = atomicCAS(word, expected, (expected & ~(0xffffu << shift)) | unsigned{next.x} << shift);
    if (seen == expected) return old;
  }
}
}  // namespace kernel_wheels
__device__ inline at::Half gpuAtomicAdd(at::Half* sum, at::Half value) {
  return kernel_wheels::add_in_word(sum, value);
}
__device__ inline at::BFloat16 gpuAtomicAdd(at::BFloat16* sum, at::BFloat16 value) {
  return kernel_wheels::add_in_word(sum, value);
}
#else
__device__ inline at::Half gpuAtomicAdd(at::Half* sum, at::Half value) {
  return at::Half(atomicAdd(reinterpret_cast<__half*>(sum), value.operator __half()));
}
__device__ inline at::BFloat16 gpuAtomicAdd(at::BFloat16* sum, at::BFloat16 value) {
  const auto bits = reinterpret_cast<__nv_bfloat16*>(sum);
  return at::BFloat16(atomicAdd(bits, value.operator __nv_bfloat16()));
}
#endif
template <typename T>
__device__ void gpuAtomicAdd(c10::complex<T>* sum, c10::complex<T> value) {
  gpuAtomicAdd(&sum->real_, value.real_);
  gpuAtomicAdd(&sum->imag_, value.imag_);
}

template <typename T, typename Value>
__device__ void gpuAtomicAddNoReturn(T* sum, Value value) {
  gpuAtomicAdd(sum, static_cast<T>(value));
}

__device__ inline at::Half atomicAdd(at::Half* sum, at::Half value) {
  return gpuAtomicAdd(sum, value);
}
__device__ inline at::BFloat16 atomicAdd(at::BFloat16* sum, at::BFloat16 value) {
  return gpuAtomicAdd(sum, value);
}
__device__ inline void atomicAdd(int64_t* sum, int64_t value) { gpuAtomicAdd(sum, value); }
