// Picks a kernel from the generated rows, so a new row needs no change here.
#include <ATen/hip/HIPContext.h>
#include <torch/extension.h>

#include "ck_tile/core.hpp"
#include "loader.h"

struct Row {
  std::string arch, q_type, kv_type;
  int heads, persistent, tokens, prefill, causal;
  std::string symbol, file;
};

static const Row rows[] = {
#include "asm_mla_configs.hpp"
};

void decode_fp8(int heads, int tokens) {
  for (const Row& row : rows) {
    if (row.arch != gpu_arch() || row.q_type != "fp8" || !row.persistent) continue;
    if (row.heads != heads || row.tokens != tokens) continue;
    C10_HIP_CHECK(hipModuleLaunchKernel(load_kernel("mla/" + row.file, row.symbol), 1, 1, 1,
                                        ck_tile::warp_size, 1, 1, 0, nullptr, nullptr, nullptr));
    return;
  }
  TORCH_CHECK(false, "no kernel for ", heads, " heads on ", gpu_arch());
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("decode_fp8", &decode_fp8);
  m.def("ck_version", [] { return ck_tile::version; });
}
