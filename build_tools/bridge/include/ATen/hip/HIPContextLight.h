#pragma once
#include <kernel_wheels/hip.h>
#include <kernel_wheels/hipblas.h>
