// Atomic addition for torch's element types.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <kernel_wheels/cuda.h>

__device__ inline float gpuAtomicAdd(float* sum, float value) { return atomicAdd(sum, value); }
__device__ inline double gpuAtomicAdd(double* sum, double value) { return atomicAdd(sum, value); }
__device__ inline int32_t gpuAtomicAdd(int32_t* sum, int32_t value) {
  return atomicAdd(sum, value);
}
__device__ inline void gpuAtomicAdd(int64_t* sum, int64_t value) {
  atomicAdd(reinterpret_cast<unsigned long long*>(sum), static_cast<unsigned long long>(value));
}
__device__ inline at::Half gpuAtomicAdd(at::Half* sum, at::Half value) {
  return at::Half(atomicAdd(reinterpret_cast<__half*>(sum), value.operator __half()));
}
__device__ inline at::BFloat16 gpuAtomicAdd(at::BFloat16* sum, at::BFloat16 value) {
  const auto bits = reinterpret_cast<__nv_bfloat16*>(sum);
  return at::BFloat16(atomicAdd(bits, value.operator __nv_bfloat16()));
}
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
