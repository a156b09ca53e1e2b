// Forwards the CUDA driver's functions, for a recipe that links `cuda`. Inference servers import
// their kernels on machines with no driver too, so the library must load without libcuda.so.1.
#include <dlfcn.h>

#include <stdexcept>
#include <string>

#include "forwarding.h"

namespace kernel_wheels {
extern bool is_registered;
}

namespace {

void* driver = nullptr;

int fail_missing_function(const char* name) {
  // An exception in a static initialiser would abort, so return CUDA_ERROR_STUB_LIBRARY there.
  constexpr int kStubLibrary = 34;
  if (!kernel_wheels::is_registered) return kStubLibrary;
  throw std::runtime_error(
      std::string(name) + (driver
                               ? " is not in this machine's NVIDIA driver. Install a newer one."
                               : " needs an NVIDIA driver, and this machine has no libcuda.so.1."));
}

}  // namespace

#define KW_SYMBOL(name)                                                \
  static int missing_##name() { return fail_missing_function(#name); } \
  KW_FORWARD(name, missing_##name)
#include "cuda_driver.inc"
#undef KW_SYMBOL

// Runs before the static initialisers of the fork's units.
__attribute__((constructor(101))) static void bind_to_driver() {
  static const struct {
    const char* name;
    void** slot;
  } functions[] = {
#define KW_SYMBOL(name) {#name, &kw_slot_##name},
#include "cuda_driver.inc"
  };
  if (!(driver = dlopen("libcuda.so.1", RTLD_LAZY))) return;
  for (const auto& [name, slot] : functions) {
    if (void* found = dlsym(driver, name)) *slot = found;
  }
}
