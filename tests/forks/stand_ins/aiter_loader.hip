// Reaches AITER's patched loader, which otherwise needs a tensor on an AMD GPU.
#include <torch/extension.h>

#include "aiter_hip_common.h"

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("load", [](const std::string& symbol, const std::string& file) {
    AiterAsmKernel(symbol.c_str(), file.c_str());
  });
}
