#pragma once
#include <kernel_wheels/aten.h>

// Left undefined, these would give a syntax error that names no cause.
#define KW_UNBRIDGED_LIBRARY(macro)                                                      \
  static_assert(false,                                                                   \
                "the bridge lacks " macro "; use PYBIND11_MODULE or STABLE_TORCH_LIBRARY"); \
  template <typename Library>                                                            \
  void kw_unbridged_library(Library m)
#define TORCH_LIBRARY(...) KW_UNBRIDGED_LIBRARY("TORCH_LIBRARY")
#define TORCH_LIBRARY_FRAGMENT(...) KW_UNBRIDGED_LIBRARY("TORCH_LIBRARY_FRAGMENT")
#define TORCH_LIBRARY_IMPL(...) KW_UNBRIDGED_LIBRARY("TORCH_LIBRARY_IMPL")
