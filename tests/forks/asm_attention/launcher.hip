// Launches a prebuilt kernel by file and symbol, and has one kernel of its own.
#include <ATen/hip/HIPContext.h>
#include <c10/hip/HIPGuard.h>
#include <hip/hip_runtime.h>
#include <kernel_wheels/wheel_files.h>
#include <torch/extension.h>

__global__ void mark(c10::BFloat16* out) {
#ifdef __gfx950__
  *out = 950.0f;
#elif defined(__gfx942__)
  *out = 942.0f;
#endif
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("load", [](const std::string& arch, const std::string& file, const std::string& symbol) {
    hipModule_t module;
    hipFunction_t function;
    const std::string path = kernel_wheels::code_object_folder(arch) + "/mla/" + file;
    C10_HIP_CHECK(hipModuleLoad(&module, path.c_str()));
    C10_HIP_CHECK(hipModuleGetFunction(&function, module, symbol.c_str()));
  });
  m.def("runtime_version", [] {
    int version = 0;
    C10_HIP_CHECK(hipRuntimeGetVersion(&version));
    return version;
  });
  m.def("mark", [](at::Tensor out) {
    const at::hip::OptionalHIPGuardMasqueradingAsCUDA guard(device_of(out));
    mark<<<1, 1, 0, at::hip::getCurrentHIPStream()>>>(out.data_ptr<c10::BFloat16>());
    C10_HIP_KERNEL_LAUNCH_CHECK();
  });
}
