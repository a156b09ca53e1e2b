// Every HIP function, and torch's GPU shim, as a jump to the one that torch has loaded.
//
// The runtime's soname changes with ROCm's major version, and a ROCm torch brings its own copy.
// So the library links to none, and asks libtorch_hip.so, which also answers for its dependencies.
#include <dlfcn.h>

#include <cstring>
#include <stdexcept>
#include <string>

#include "../forwarding.h"

namespace {

void* torch_hip = nullptr;

[[noreturn]] void fail_for_lack_of(const char* name) {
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

#define KW_SYMBOL(name)                                     \
  static void lacking_##name() { fail_for_lack_of(#name); } \
  KW_FORWARD(name, lacking_##name)
#include "hip_forwarded.inc"
#undef KW_SYMBOL

// Before the units' own constructors, which register their kernels.
__attribute__((constructor(101))) static void bind_to_torch() {
  torch_hip = dlopen("libtorch_hip.so", RTLD_LAZY | RTLD_NOLOAD);
#define KW_SYMBOL(name) bind(kw_slot_##name, #name);
#include "hip_forwarded.inc"
}
