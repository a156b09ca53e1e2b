// Every HIP function, and torch's GPU shim, as a jump to the one that torch has loaded.
//
// The runtime's soname changes with ROCm's major version, and a ROCm torch brings its own copy.
// So the library links to no runtime. It looks up symbols through libtorch_hip.so, which also
// searches that library's dependencies.
#include <dlfcn.h>

#include <cstring>
#include <stdexcept>
#include <string>

#include "../forwarding.h"

namespace {

void* torch_hip = nullptr;

[[noreturn]] void fail_missing_function(const char* name) {
  throw std::runtime_error(std::string(name) + (torch_hip
                                                    ? " is not in the HIP runtime that torch loaded"
                                                    : " needs a ROCm build of torch"));
}

void* ignore_registration() { return nullptr; }

void bind(void*& slot, const char* name) {
  if (void* found = torch_hip ? dlsym(torch_hip, name) : nullptr) {
    slot = found;
  } else if (!torch_hip && std::strstr(name, "egister") && name[0] == '_') {
    // Kernels register as the library loads, and it must load without ROCm too.
    slot = reinterpret_cast<void*>(ignore_registration);
  }
}

}  // namespace

#define KW_SYMBOL(name)                                          \
  static void missing_##name() { fail_missing_function(#name); } \
  KW_FORWARD(name, missing_##name)
#include "hip_forwarded.inc"
#undef KW_SYMBOL

// Runs before the static initialisers of the fork's units, which register their kernels.
__attribute__((constructor(101))) static void bind_to_torch() {
  torch_hip = dlopen("libtorch_hip.so", RTLD_LAZY | RTLD_NOLOAD);
#define KW_SYMBOL(name) bind(kw_slot_##name, #name);
#include "hip_forwarded.inc"
}
