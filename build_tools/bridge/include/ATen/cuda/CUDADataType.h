#pragma once
#ifdef KERNEL_WHEELS_BACKEND_ROCM
#include <kernel_wheels/hipblas.h>
#else
#include <kernel_wheels/cublas.h>
#endif
