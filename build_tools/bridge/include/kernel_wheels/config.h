// What every bridge header needs: torch's header-only macros and the bridge's namespace.
#pragma once

#include <torch/csrc/stable/c/shim.h>
#include <torch/headeronly/macros/Macros.h>
#include <torch/headeronly/version.h>

// Bridged types keep torch's names, so a fork may forward-declare them. They have hidden
// visibility, and the library neither exports nor imports a C++ symbol of torch. So they never
// clash with the real types that libtorch has loaded into the same process.
// clang-format off
#define KW_BEGIN(name) _Pragma("GCC visibility push(hidden)") namespace name {
#define KW_END } _Pragma("GCC visibility pop")
// clang-format on

namespace torch {
using namespace at;
}

namespace kernel_wheels {
template <typename>
inline constexpr bool always_false = false;
}
