#pragma once
#include <kernel_wheels/tensor_info.h>
