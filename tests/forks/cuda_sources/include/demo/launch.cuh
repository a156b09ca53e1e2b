#pragma once
#include <cuda_runtime.h>

#include "sizes.h"

inline dim3 blocks_for(int count) { return (count + kThreads - 1) / kThreads; }
