#pragma once
#include <kernel_wheels/atomics.h>
