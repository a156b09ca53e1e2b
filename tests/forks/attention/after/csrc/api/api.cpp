#include <torch/extension.h>

int64_t decode(int64_t tokens, int64_t heads, bool causal);

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("decode", &decode);
}
