// What every bridge header needs: torch's header-only macros and the bridge's namespace.
#pragma once

#include <torch/csrc/stable/c/shim.h>
#include <torch/headeronly/macros/Macros.h>
#include <torch/headeronly/version.h>

// Bridged types have their usual names, so a fork may declare them ahead of their header. They stay
// inside the library, which neither exports nor imports a C++ symbol of torch's, so they never meet
// the real ones that libtorch has loaded into the same process.
#define KW_BEGIN(name) _Pragma("GCC visibility push(hidden)") namespace name {
#define KW_END } _Pragma("GCC visibility pop")

namespace torch {
using namespace at;
}

namespace kernel_wheels {
template <typename>
inline constexpr bool never = false;
}
