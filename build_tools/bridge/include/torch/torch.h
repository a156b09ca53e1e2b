#pragma once
#include <kernel_wheels/aten.h>
#include <torch/library.h>
