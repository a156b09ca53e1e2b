#pragma once
#include <torch/types.h>

at::Tensor total(const at::Tensor& x);
