#pragma once
#include <kernel_wheels/philox.h>
