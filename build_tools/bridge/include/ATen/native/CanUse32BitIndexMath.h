#pragma once
#include <kernel_wheels/index_math.h>
