#include <ATen/cuda/CUDAContext.h>
#include <ATen/cuda/Exceptions.h>
#include <ATen/cuda/detail/KernelUtils.h>
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAGuard.h>
#include <cuda.h>

#include <ATen/cuda/Atomic.cuh>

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

template <typename T>
__global__ void count(T* sums, int total) {
  { CUDA_KERNEL_LOOP(i, total) gpuAtomicAdd(sums + i % 2, T(1)); }
  CUDA_KERNEL_LOOP_TYPE(j, total, int64_t) gpuAtomicAddNoReturn(sums + 2, T(j % 2));
  if constexpr (sizeof(T) == 2) atomicAdd(sums + 3, T(threadIdx.x == 0));
}

template <typename T>
Tensor counted() {
  Tensor sums = torch::zeros({4}, torch::device(torch::kCUDA).dtype<T>());
  count<<<2, 32, 0, at::cuda::getCurrentCUDAStream()>>>(sums.data_ptr<T>(), 101);
  return sums.to(at::kComplexDouble);
}

__global__ void turn(c10::complex<float>* z) { *z = std::conj(*z) / std::abs(*z) * std::exp(*z - *z); }

Tensor dot_with_itself(const Tensor& x) {
  const Tensor dense = x.detach().to(at::kFloat).contiguous();
  const float* data = dense.data_ptr<float>();
  float result = 0;
  TORCH_CUDABLAS_CHECK(cublasSdot(at::cuda::getCurrentCUDABlasHandle(), dense.numel(), data, 1, data, 1, &result));
  return torch::full({1}, result);
}

void* current_stream() { return at::cuda::getCurrentCUDAStream().stream(); }

const TensorCases tensors = {
TENSOR(launch, return numbered(8))
TENSOR(bad_launch, return numbered(1 << 20))
TENSOR(launch_after_bad_launch, try { numbered(1 << 20); } catch (const c10::Error&) {} return numbered(8))
TENSOR(atomics, return at::stack({counted<float>(), counted<double>(), counted<int>(), counted<int64_t>(), counted<at::Half>(), counted<at::BFloat16>(), counted<c10::complex<float>>()}))
TENSOR(complex_on_device, Tensor z = at::view_as_complex(torch::tensor({3.0, 4.0})).cuda(); turn<<<1, 1, 0, at::cuda::getCurrentCUDAStream()>>>(z.data_ptr<c10::complex<float>>()); return z)
TENSOR(cublas, return dot_with_itself(x))
TENSOR(cuda, return x.cpu().cuda())
TENSOR(pinned, return torch::zeros({2}, torch::dtype(torch::kInt).pinned_memory(true)))
TENSOR(empty_on_current_device, return torch::empty({2}, torch::device(torch::kCUDA).dtype(at::kHalf)))
};

const TextCases texts = {
TEXT(properties, auto* p = at::cuda::getCurrentDeviceProperties(); return words(p->name, p->major, p->minor, p->multiProcessorCount, at::cuda::warp_size(), p == at::cuda::getDeviceProperties(0)))
TEXT(properties_of_no_device, return words(at::cuda::getDeviceProperties(100)->major))
TEXT(blocks, return words(at::cuda::detail::GET_BLOCKS(1025), at::cuda::detail::CUDA_NUM_THREADS))
TEXT(cublas_stream, cudaStream_t stream; TORCH_CUDABLAS_CHECK(cublasGetStream(at::cuda::getCurrentCUDABlasHandle(), &stream)); return words(stream == current_stream(), at::cuda::getCurrentCUDABlasLtHandle() != nullptr))
TEXT(other_streams, const at::cuda::CUDAStream now = at::cuda::getCurrentCUDAStream(); c10::cuda::device_synchronize(); return words(now == at::cuda::getDefaultCUDAStream(), at::cuda::getStreamFromExternal(now.stream(), 0).stream() == now.stream(), at::cuda::is_available(), at::cuda::getNumGPUs()))
TEXT(devices, return words(+c10::cuda::current_device(), +c10::cuda::device_count()))
TEXT(stream, auto s = c10::cuda::getCurrentCUDAStream(x.get_device()); s.synchronize(); return words(static_cast<void*>(s.stream()), +s.device_index(), s.device()))
TEXT(stream_guard, void* before = current_stream(); auto side = at::cuda::getStreamFromPool(); bool inside; { at::cuda::CUDAStreamGuard guard(side); inside = current_stream() == side.stream(); } return words(inside, side.stream() != nullptr, current_stream() == before))
TEXT(set_stream, auto before = at::cuda::getCurrentCUDAStream(); auto side = at::cuda::getStreamFromPool(true); at::cuda::setCurrentCUDAStream(side); bool set = current_stream() == side.stream(); at::cuda::setCurrentCUDAStream(before); return words(set))
TEXT(guard, at::cuda::CUDAGuard guard(x.device()); guard.set_index(0); guard.set_device(x.device()); return words(+at::cuda::current_device()))
TEXT(guard_of_cpu, at::cuda::CUDAGuard guard(x.cpu().device()); return "")
TEXT(optional_guard, at::cuda::OptionalCUDAGuard guard(at::device_of(x)), none; none.set_index(0); none.reset(); return words(+at::cuda::current_device()))
TEXT(driver, int version = 0; const CUresult status = cuDriverGetVersion(&version); return words(static_cast<int>(status), version))
TEXT(check, AT_CUDA_CHECK(cudaSuccess); C10_CUDA_CHECK(cudaErrorInvalidValue); return "")
};

}  // namespace

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { define_cases(m, tensors, texts); }
