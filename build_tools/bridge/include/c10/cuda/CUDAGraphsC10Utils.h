#pragma once
#include <kernel_wheels/cuda.h>
