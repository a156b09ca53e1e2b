#include <ATen/cuda/CUDAContext.h>
#include <ATen/cuda/CUDADataType.h>
#include <ATen/cuda/CUDAEvent.h>
#include <ATen/cuda/CUDAGeneratorImpl.h>
#include <ATen/cuda/Exceptions.h>
#include <ATen/cuda/detail/KernelUtils.h>
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAGuard.h>
#include <cuda.h>

#include <ATen/cuda/Atomic.cuh>
#include <ATen/cuda/CUDAGraphsUtils.cuh>
#include <ATen/cuda/detail/IndexUtils.cuh>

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

__global__ void read_state(at::PhiloxCudaState state, int64_t* out) {
  const auto [seed, offset] = at::cuda::philox::unpack(state);
  out[0] = seed;
  out[1] = offset;
}

// The seed and offset that a kernel gets.
Tensor philox_state(int64_t increment, std::optional<at::Generator> given) {
  auto* generator = at::get_generator_or_default<at::CUDAGeneratorImpl>(given, at::cuda::detail::getDefaultCUDAGenerator());
  const std::lock_guard<std::mutex> lock(generator->mutex_);
  const at::PhiloxCudaState state = generator->philox_cuda_state(increment);
  Tensor out = torch::full({2}, -1, torch::device(torch::kCUDA).dtype(torch::kLong));
  read_state<<<1, 1, 0, at::cuda::getCurrentCUDAStream()>>>(state, out.data_ptr<int64_t>());
  return out;
}

Tensor owned_on_device() {
  void* data;
  C10_CUDA_CHECK(cudaMalloc(&data, 24));
  return torch::from_blob(data, {2, 3}, [](void* p) { cudaFree(p); }, torch::device(torch::kCUDA)).fill_(2);
}

void* current_stream() { return at::cuda::getCurrentCUDAStream().stream(); }

const TensorCases tensors = {
TENSOR(launch, return numbered(8))
TENSOR(bad_launch, return numbered(1 << 20))
TENSOR(launch_after_bad_launch, try { numbered(1 << 20); } catch (const c10::Error&) {} return numbered(8))
TENSOR(atomics, return at::stack({counted<float>(), counted<double>(), counted<int>(), counted<int64_t>(), counted<at::Half>(), counted<at::BFloat16>(), counted<c10::complex<float>>()}))
TENSOR(complex_on_device, Tensor z = at::view_as_complex(torch::tensor({3.0, 4.0})).cuda(); turn<<<1, 1, 0, at::cuda::getCurrentCUDAStream()>>>(z.data_ptr<c10::complex<float>>()); return z)
TENSOR(owned_on_device, return owned_on_device())
TENSOR(seeded_on_device, at::Generator g = at::cuda::detail::createCUDAGenerator(); g.set_current_seed(5); g.set_offset(8); return at::rand({3}, g, torch::kCUDA) + philox_state(5, g).sum() + static_cast<int64_t>(g.get_offset()))
TENSOR(cublas, return dot_with_itself(x))
TENSOR(cuda, return x.cpu().cuda())
TENSOR(pinned, return torch::zeros({2}, torch::dtype(torch::kInt).pinned_memory(true)))
TENSOR(empty_on_current_device, return torch::empty({2}, torch::device(torch::kCUDA).dtype(at::kHalf)))
};

const TextCases texts = {
TEXT(properties, auto* p = at::cuda::getCurrentDeviceProperties(); return words(p->name, p->major, p->minor, p->multiProcessorCount, at::cuda::warp_size(), p == at::cuda::getDeviceProperties(0)))
TEXT(properties_of_no_device, return words(at::cuda::getDeviceProperties(100)->major))
TEXT(blocks, return words(at::cuda::detail::GET_BLOCKS(1025), at::cuda::detail::CUDA_NUM_THREADS))
TEXT(tensor_info, using namespace at::cuda::detail; if (x.numel() < 2) return "too few"; const Tensor t = x.to(at::kFloat).transpose(0, -1); TensorInfo<const float, int> info = getTensorInfo<const float, int>(t), none; const auto last = IndexToOffset<const float, int, -1>::get(t.numel() - 2, info); info.reduceDim(0); return words(last, IndexToOffset<const float, int, 1>::get(3, info), info.data == t.data_ptr(), info.dims, info.sizes[0], info.strides[0], info.isContiguous(), none.dims, canUse32BitIndexMath(t), MAX_TENSORINFO_DIMS))
TEXT(cublas_stream, cudaStream_t stream; TORCH_CUDABLAS_CHECK(cublasGetStream(at::cuda::getCurrentCUDABlasHandle(), &stream)); return words(stream == current_stream(), at::cuda::getCurrentCUDABlasLtHandle() != nullptr))
TEXT(other_streams, const at::cuda::CUDAStream now = at::cuda::getCurrentCUDAStream(); c10::cuda::device_synchronize(); return words(now == at::cuda::getDefaultCUDAStream(), at::cuda::getStreamFromExternal(now.stream(), 0).stream() == now.stream(), at::cuda::is_available(), at::cuda::getNumGPUs()))
TEXT(devices, return words(+c10::cuda::current_device(), +c10::cuda::device_count()))
TEXT(stream, auto s = c10::cuda::getCurrentCUDAStream(x.get_device()); s.synchronize(); return words(static_cast<void*>(s.stream()), +s.device_index(), s.device()))
TEXT(stream_guard, void* before = current_stream(); auto side = at::cuda::getStreamFromPool(); bool inside; { at::cuda::CUDAStreamGuard guard(side); inside = current_stream() == side.stream(); } return words(inside, side.stream() != nullptr, current_stream() == before))
TEXT(set_stream, auto before = at::cuda::getCurrentCUDAStream(); auto side = at::cuda::getStreamFromPool(true); at::cuda::setCurrentCUDAStream(side); bool set = current_stream() == side.stream(); at::cuda::setCurrentCUDAStream(before); return words(set))
TEXT(guard, at::cuda::CUDAGuard guard(x.device()); guard.set_index(0); guard.set_device(x.device()); return words(+at::cuda::current_device()))
TEXT(guard_of_cpu, at::cuda::CUDAGuard guard(x.cpu().device()); return "")
TEXT(guard_of_no_device_fails, at::cuda::CUDAGuard guard(c10::DeviceIndex{99}); return "")
TEXT(guard_moved_to_no_device_fails, at::cuda::CUDAGuard guard(x.device()); guard.set_index(99); return "")
TEXT(optional_guard, at::cuda::OptionalCUDAGuard guard(at::device_of(x)), none; none.set_index(0); none.reset(); return words(+at::cuda::current_device()))
TEXT(philox_inputs, at::Generator g = at::cuda::detail::createCUDAGenerator(0); auto* impl = g.get<at::CUDAGeneratorImpl>(); impl->set_current_seed(~uint64_t{0}); impl->set_philox_offset_per_thread(4); const auto [seed, offset] = impl->philox_engine_inputs(5); const at::PhiloxCudaState state = impl->philox_cuda_state(1); return words(seed, offset, state.captured_, state.seed_.val, state.offset_.val, state.offset_intragraph_, impl->philox_offset_per_thread()))
TEXT(idle_stream, const auto s = at::cuda::getCurrentCUDAStream(); s.synchronize(); std::unordered_set<at::cuda::CUDAStream> all{s, s, at::cuda::getStreamFromPool(true)}; return words(s.query(), all.size(), at::cuda::currentStreamCaptureStatus() == c10::cuda::CaptureStatus::None))
TEXT(cuda_data_type, return words(static_cast<int>(at::cuda::ScalarTypeToCudaDataType(x.scalar_type()))))
TEXT(events, at::cuda::CUDAEvent start(cudaEventDefault), end(cudaEventDefault), unused; const auto side = at::cuda::getStreamFromPool(); start.record(); start.block(side); unused.block(side); end.record(side); end.synchronize(); return words(start.query(), unused.query(), unused.isCreated(), end.event() != nullptr, +end.device_index(), start.elapsed_time(end) >= 0))
TEXT(driver, int version = 0; const CUresult status = cuDriverGetVersion(&version); return words(static_cast<int>(status), version))
TEXT(check, AT_CUDA_CHECK(cudaSuccess); C10_CUDA_CHECK(cudaErrorInvalidValue); return "")
};

}  // namespace

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  define_cases(m, tensors, texts);
  m.def("philox_state", &philox_state);
  m.def("capture_status", [] { return static_cast<int>(c10::cuda::currentStreamCaptureStatusMayInitCtx()); });
}
