// Everything that the fork binds. Python calls the library's exported functions through ctypes, so
// none of them may throw.
#pragma once

#include <kernel_wheels/module.h>
#include <kernel_wheels/registration.h>

#define KW_EXPORT extern "C" __attribute__((visibility("default")))

namespace kernel_wheels {

struct Registry {
  Module module;
  Registrations library;
};

// The first call runs the fork's PYBIND11_MODULE and TORCH_LIBRARY blocks.
Registry& registry();

}  // namespace kernel_wheels
