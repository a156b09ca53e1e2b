// Stands in for the HIP runtime: it says what it is asked, and runs nothing.
#include <hip/hip_runtime_api.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iterator>
#include <string>

static std::string loaded, loaded_path, function_name;

extern "C" {

void** __hipRegisterFatBinary(void*) { return nullptr; }
void __hipUnregisterFatBinary(void**) {}
void __hipRegisterVar() {}
void __hipRegisterFunction(void**, void*, char* name) { std::printf("registered %s\n", name); }

hipError_t hipRuntimeGetVersion(int* version) { return *version = MAJOR, hipSuccess; }
hipError_t hipGetLastError() { return hipSuccess; }
const char* hipGetErrorString(hipError_t) { return "the stand-in refused"; }
hipError_t hipGetDevice(int* device) { return *device = 0, hipSuccess; }

hipError_t hipGetDeviceProperties(hipDeviceProp_t* properties, int) {
  *properties = {};
  const char* arch = std::getenv("STAND_IN_ARCH");
  std::strcpy(properties->gcnArchName, arch ? arch : "gfx950:sramecc+:xnack-");
  return hipSuccess;
}

hipError_t hipModuleLoad(hipModule_t*, const char* path) {
  loaded_path = path;
  std::ifstream file(path, std::ios::binary);
  loaded.assign(std::istreambuf_iterator<char>(file), {});
  return loaded.empty() ? hipErrorFileNotFound : hipSuccess;
}

hipError_t hipModuleGetFunction(hipFunction_t*, hipModule_t, const char* name) {
  function_name = name;
  return loaded.find(std::string(name) + ".kd") == std::string::npos ? hipErrorNotFound : hipSuccess;
}

hipError_t hipModuleLaunchKernel(hipFunction_t, unsigned, unsigned, unsigned, unsigned, unsigned,
                                 unsigned, unsigned, hipStream_t, void**, void**) {
  std::printf("launched %s from %s\n", function_name.c_str(), loaded_path.c_str());
  std::fflush(stdout);
  return hipSuccess;
}

hipError_t hipModuleUnload(hipModule_t) { return hipSuccess; }
}
