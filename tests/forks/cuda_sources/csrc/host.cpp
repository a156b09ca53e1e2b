#include <torch/extension.h>

#ifdef USE_CUDA
#error "torch does not hipify a CppExtension"
#endif

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("name", [] { return std::string("cudaMalloc"); });
}
