#include <ATen/cuda/CUDAContext.h>
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAGuard.h>

#include "cases.h"

namespace {

__global__ void number(at::PackedTensorAccessor32<float, 1, at::RestrictPtrTraits> out) {
  out[threadIdx.x] = threadIdx.x;
}

Tensor numbered(int threads) {
  Tensor out = torch::zeros({8}, torch::device(torch::kCUDA).dtype(torch::kFloat));
  number<<<1, threads, 0, at::cuda::getCurrentCUDAStream()>>>(
      out.packed_accessor32<float, 1, at::RestrictPtrTraits>());
  C10_CUDA_KERNEL_LAUNCH_CHECK();
  return out;
}

void* current_stream() { return at::cuda::getCurrentCUDAStream().stream(); }

const TensorCases tensors = {
TENSOR(launch, return numbered(8))
TENSOR(bad_launch, return numbered(1 << 20))
TENSOR(launch_after_bad_launch, try { numbered(1 << 20); } catch (const c10::Error&) {} return numbered(8))
TENSOR(cuda, return x.cpu().cuda())
TENSOR(pinned, return torch::zeros({2}, torch::dtype(torch::kInt).pinned_memory(true)))
TENSOR(empty_on_current_device, return torch::empty({2}, torch::device(torch::kCUDA).dtype(at::kHalf)))
};

const TextCases texts = {
TEXT(properties, auto* p = at::cuda::getCurrentDeviceProperties(); return words(p->name, p->major, p->minor, p->multiProcessorCount, at::cuda::warp_size(), p == at::cuda::getDeviceProperties(0)))
TEXT(properties_of_no_device, return words(at::cuda::getDeviceProperties(100)->major))
TEXT(devices, return words(+c10::cuda::current_device(), +c10::cuda::device_count()))
TEXT(stream, auto s = c10::cuda::getCurrentCUDAStream(x.get_device()); s.synchronize(); return words(static_cast<void*>(s.stream()), +s.device_index(), s.device()))
TEXT(stream_guard, void* before = current_stream(); auto side = at::cuda::getStreamFromPool(); bool inside; { at::cuda::CUDAStreamGuard guard(side); inside = current_stream() == side.stream(); } return words(inside, side.stream() != nullptr, current_stream() == before))
TEXT(set_stream, auto before = at::cuda::getCurrentCUDAStream(); auto side = at::cuda::getStreamFromPool(true); at::cuda::setCurrentCUDAStream(side); bool set = current_stream() == side.stream(); at::cuda::setCurrentCUDAStream(before); return words(set))
TEXT(guard, at::cuda::CUDAGuard guard(x.device()); guard.set_index(0); guard.set_device(x.device()); return words(+at::cuda::current_device()))
TEXT(guard_of_cpu, at::cuda::CUDAGuard guard(x.cpu().device()); return "")
TEXT(optional_guard, at::cuda::OptionalCUDAGuard guard(at::device_of(x)), none; none.set_index(0); none.reset(); return words(+at::cuda::current_device()))
TEXT(check, AT_CUDA_CHECK(cudaSuccess); C10_CUDA_CHECK(cudaErrorInvalidValue); return "")
};

}  // namespace

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { define_cases(m, tensors, texts); }
