// FlashInfer's decode launcher as it is, with nothing between it and the caller.
#include <torch/extension.h>

#include "tvm_ffi_utils.h"

void mla_decode_fp8_paged_sm90_init(int64_t device_id);
int64_t mla_decode_fp8_paged_sm90_plan_workspace_bytes(int64_t, int64_t, int64_t, int64_t, int64_t);
void mla_decode_fp8_paged_sm90_run(TensorView, TensorView, TensorView, TensorView, TensorView,
                                   TensorView, double, TensorView, TensorView);

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("init", &mla_decode_fp8_paged_sm90_init);
  m.def("workspace_bytes", &mla_decode_fp8_paged_sm90_plan_workspace_bytes);
  m.def("run", [](at::Tensor q, at::Tensor cache, at::Tensor table, at::Tensor lengths,
                  at::Tensor q_scale, at::Tensor k_scale, double softmax_scale, at::Tensor out,
                  at::Tensor workspace) {
    mla_decode_fp8_paged_sm90_run(q, cache, table, lengths, q_scale, k_scale, softmax_scale, out,
                                  workspace);
  });
}
