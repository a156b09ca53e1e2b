// Finds a code object through a variable, as AITER does. The recipe's patch changes that.
#pragma once

#include <c10/hip/HIPGuard.h>
#include <hip/hip_runtime.h>

#include <cstdlib>
#include <string>

inline std::string gpu_arch() {
  hipDeviceProp_t properties;
  C10_HIP_CHECK(hipGetDeviceProperties(&properties, 0));
  const std::string name = properties.gcnArchName;
  return name.substr(0, name.find(':'));
}

inline hipFunction_t load_kernel(const std::string& file, const std::string& symbol) {
  const std::string folder = std::getenv("AITER_ASM_DIR") + gpu_arch();
  hipModule_t module;
  hipFunction_t function;
  C10_HIP_CHECK(hipModuleLoad(&module, (folder + "/" + file).c_str()));
  C10_HIP_CHECK(hipModuleGetFunction(&function, module, symbol.c_str()));
  return function;
}
