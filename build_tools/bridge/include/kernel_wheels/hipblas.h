// torch's hipBLAS handle, already set to the current stream, and HIP's names for dtypes.
#pragma once

#include <hip/library_types.h>
#include <kernel_wheels/cuda.h>

// Only an installed ROCm has it. Without it, a fork that calls hipBLAS fails on its own include.
#if __has_include(<hipblas/hipblas.h>)
#include <hipblas/hipblas.h>
#endif

#define TORCH_CUDABLAS_CHECK(call)                                                             \
  do {                                                                                         \
    const hipblasStatus_t kw_status = (call);                                                  \
    TORCH_CHECK(kw_status == HIPBLAS_STATUS_SUCCESS,                                           \
                "HIP error: ", hipblasStatusToString(kw_status), " when calling `" #call "`"); \
  } while (false)

KW_BEGIN(at::cuda)

void* getCurrentCUDABlasHandle();  // a hipblasHandle_t
hipDataType ScalarTypeToCudaDataType(ScalarType type);

KW_END
