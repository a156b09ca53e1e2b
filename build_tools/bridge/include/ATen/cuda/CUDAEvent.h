#pragma once
#include <kernel_wheels/cuda_event.h>
