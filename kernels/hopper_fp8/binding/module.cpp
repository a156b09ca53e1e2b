#include <torch/extension.h>

#include "operators.h"

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("get_mla_decoding_metadata_dense_fp8", &hopper_fp8::get_mla_decoding_metadata_dense_fp8,
        "Count the pages that a batch reads. Returns [tile_scheduler_metadata, num_splits].",
        py::arg("seqlens_k"), py::arg("num_heads_per_head_k"), py::arg("num_heads_k"));
  m.def("fwd_kvcache_mla_fp8", &hopper_fp8::fwd_kvcache_mla_fp8,
        "MLA decode of an FP8 query over a paged FP8 cache. Returns [out, lse].", py::arg("q"),
        py::arg("kcache"), py::arg("head_size_v"), py::arg("seqlens_k"), py::arg("block_table"),
        py::arg("softmax_scale"), py::arg("is_causal"), py::arg("tile_scheduler_metadata"),
        py::arg("num_splits"), py::arg("descale_q") = py::none(),
        py::arg("descale_k") = py::none());
  m.def("bmm_fp8", &hopper_fp8::bmm_fp8, "(A * A_scale) @ (B * B_scale) for batches of FP8 matrices.",
        py::arg("A"), py::arg("B"), py::arg("A_scale"), py::arg("B_scale"), py::arg("dtype"));
}
