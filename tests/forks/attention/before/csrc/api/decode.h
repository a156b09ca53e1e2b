#pragma once
#include <torch/extension.h>

#include "sm100/tiles.h"

inline int64_t decode(int64_t tokens, int64_t heads) {
  TORCH_CHECK(heads == 64, "no kernel has that many heads");
  return tiles<64>(tokens);
}
