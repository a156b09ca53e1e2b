// One set of names for the CUDA and HIP runtimes: KW_GPU(Stream_t) is cudaStream_t or hipStream_t.
#pragma once

#if defined(KERNEL_WHEELS_BACKEND_CUDA)
#include <cuda.h>
#include <cuda_runtime_api.h>
#define KW_GPU(name) cuda##name
#define KW_GPU_NAME "CUDA"
#define KW_GPU_PROPERTIES cudaDeviceProp
#define KW_GPU_NO_CODE cudaErrorNoKernelImageForDevice
#elif defined(KERNEL_WHEELS_BACKEND_ROCM)
#include <hip/hip_runtime_api.h>
#define KW_GPU(name) hip##name
#define KW_GPU_NAME "HIP"
#define KW_GPU_PROPERTIES hipDeviceProp_t
#define KW_GPU_NO_CODE hipErrorNoBinaryForGpu
#else
#error "this unit includes torch's CUDA headers, but the recipe's library.backend is not cuda"
#endif
