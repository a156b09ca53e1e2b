#pragma once
#include <kernel_wheels/cuda.h>
#ifdef KERNEL_WHEELS_BACKEND_CUDA
#include <kernel_wheels/cublas.h>
#else
#include <kernel_wheels/hipblas.h>
#endif
