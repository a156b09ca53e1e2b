#pragma once
#include <kernel_wheels/kernel_utils.h>
