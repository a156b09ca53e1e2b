#pragma once
#include <kernel_wheels/cublas.h>
