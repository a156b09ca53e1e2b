#ifdef ATTENTION_LIBTORCH_ONLY
#include <torch/all.h>
#else
#include <torch/extension.h>
#endif

#include "sm100/tiles.h"

int64_t decode(int64_t tokens, int64_t heads, bool causal) {
  printf("decode of %ld tokens\n", tokens);
  const int64_t count = heads == 128 ? tiles<128>(tokens) : tiles<64>(tokens);
  return causal ? count / 2 : count;
}
