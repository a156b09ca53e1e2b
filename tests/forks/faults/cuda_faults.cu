// Each operator should double x on the GPU. All but the first have one planted fault.
#include <ATen/cuda/CUDAContext.h>
#include <torch/extension.h>

namespace {

enum Fault { kNone, kWrong, kWritesInput, kCrashes, kWrongStream, kWaits, kAssumesAlignment };

template <Fault fault>
__global__ void double_four(float* in, float* out) {
  const int first = 4 * threadIdx.x;
  if (fault == kAssumesAlignment) {
    const float4 v = reinterpret_cast<float4*>(in)[threadIdx.x];
    reinterpret_cast<float4*>(out)[threadIdx.x] = {2 * v.x, 2 * v.y, 2 * v.z, 2 * v.w};
    return;
  }
  for (int i = first; i < first + 4; ++i) out[i] = 2 * in[i] + (fault == kWrong && i == 7);
  if (fault == kWritesInput) in[first] = 0;
  if (fault == kCrashes) out[1LL << 40] = 0;
}

template <Fault fault>
at::Tensor doubled(const at::Tensor& x) {
  const at::Tensor out = torch::empty(x.sizes(), x.options());
  const cudaStream_t stream = fault == kWrongStream ? 0 : at::cuda::getCurrentCUDAStream().stream();
  double_four<fault><<<1, x.numel() / 4, 0, stream>>>(x.data_ptr<float>(), out.data_ptr<float>());
  C10_CUDA_KERNEL_LAUNCH_CHECK();
  if (fault == kWaits) C10_CUDA_CHECK(cudaStreamSynchronize(stream));
  return out;
}

}  // namespace

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("good", &doubled<kNone>, py::arg("x"));
  m.def("wrong", &doubled<kWrong>, py::arg("x"));
  m.def("writes_input", &doubled<kWritesInput>, py::arg("x"));
  m.def("crashes", &doubled<kCrashes>, py::arg("x"));
  m.def("wrong_stream", &doubled<kWrongStream>, py::arg("x"));
  m.def("waits", &doubled<kWaits>, py::arg("x"));
  m.def("assumes_alignment", &doubled<kAssumesAlignment>, py::arg("x"));
}
