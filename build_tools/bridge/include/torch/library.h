#pragma once
#include <kernel_wheels/aten.h>

#define KW_NO_TORCH_LIBRARY(macro)                                                            \
  static_assert(false, "the bridge lacks " macro "; use PYBIND11_MODULE or STABLE_TORCH_LIBRARY"); \
  template <typename Library>                                                                 \
  void kw_unbridged_library(Library m)
#define TORCH_LIBRARY(...) KW_NO_TORCH_LIBRARY("TORCH_LIBRARY")
#define TORCH_LIBRARY_FRAGMENT(...) KW_NO_TORCH_LIBRARY("TORCH_LIBRARY_FRAGMENT")
#define TORCH_LIBRARY_IMPL(...) KW_NO_TORCH_LIBRARY("TORCH_LIBRARY_IMPL")
