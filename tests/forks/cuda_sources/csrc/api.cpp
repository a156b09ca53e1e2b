#include <torch/extension.h>

#include "cuda/total.h"

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
#ifdef USE_CUDA
  m.def("total", &total);
#endif
}
