// What every bridge header needs: torch's header-only macros and the bridge's namespace.
#pragma once

#include <torch/csrc/stable/c/shim.h>
#include <torch/headeronly/macros/Macros.h>
#include <torch/headeronly/version.h>

// Bridged types keep their usual names but mangle differently and stay inside the library, so
// they never meet the real ones that libtorch has loaded into the same process.
#define KW_BEGIN(outer) \
  namespace outer {     \
  inline namespace kw_bridge __attribute__((visibility("hidden"))) {
#define KW_END \
  }            \
  }

namespace torch {
using namespace at;
}

namespace kernel_wheels {
template <typename>
inline constexpr bool never = false;
}
