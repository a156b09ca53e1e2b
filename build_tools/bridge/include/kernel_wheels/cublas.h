// torch's cuBLAS handle, already set to the current stream, and cuBLAS's names for dtypes.
#pragma once

#include <kernel_wheels/cuda.h>
#include <library_types.h>

// The headers come with the package libcublas-dev, which only a fork that calls cuBLAS needs.
#if __has_include(<cublas_v2.h>)
#include <cublasLt.h>
#include <cublas_v2.h>
#else
struct cublasContext;
struct cublasLtContext;
#endif

#define TORCH_CUDABLAS_CHECK(call)                                                            \
  do {                                                                                        \
    const cublasStatus_t kw_status = (call);                                                  \
    TORCH_CHECK(kw_status == CUBLAS_STATUS_SUCCESS,                                           \
                "CUDA error: ", cublasGetStatusName(kw_status), " when calling `" #call "`"); \
  } while (false)

KW_BEGIN(at::cuda)

cublasContext* getCurrentCUDABlasHandle();

// cuBLAS documents that its handle can also be used as a cuBLASLt handle.
inline cublasLtContext* getCurrentCUDABlasLtHandle() {
  return reinterpret_cast<cublasLtContext*>(getCurrentCUDABlasHandle());
}

cudaDataType ScalarTypeToCudaDataType(ScalarType type);

KW_END
