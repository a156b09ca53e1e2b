// Everything that the fork binds. The library's exports are called through ctypes, so none of them
// lets an exception out.
#pragma once

#include <kernel_wheels/module.h>
#include <kernel_wheels/registration.h>

#define KW_EXPORT extern "C" __attribute__((visibility("default")))

namespace kernel_wheels {

struct Registry {
  Module module;
  Registrations library;
};

// The first call runs the fork's blocks.
Registry& registry();

}  // namespace kernel_wheels
