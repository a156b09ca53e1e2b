// The current device and stream come from torch, and the rest from the vendor's runtime. CUDA's
// static runtime shares torch's driver context. The HIP runtime is the one that torch loaded.
#ifndef USE_CUDA
#define USE_CUDA  // enables the CUDA part of the shim
#endif

#include <kernel_wheels/philox.h>
#ifdef KERNEL_WHEELS_BACKEND_CUDA
#include <kernel_wheels/cublas.h>
#define KW_GPU_TYPE(name) CUDA_##name
#else
#include <kernel_wheels/hipblas.h>
#define KW_GPU_TYPE(name) HIP_##name
#endif

#include "call.h"

void kernel_wheels::check_cuda(KW_GPU(Error_t) status, const char* file, int line) {
  if (status == KW_GPU(Success)) return;
  (void)KW_GPU(GetLastError)();  // clear it, or the next launch check would report it again
  const char* advice =
      status == KW_GPU_NO_CODE ? "; this wheel did not compile that kernel for the GPU in use" : "";
#ifdef KERNEL_WHEELS_BACKEND_CUDA
  if (status == cudaErrorInsufficientDriver) advice = "; this machine may have no NVIDIA driver";
#endif
  fail(KW_GPU_NAME " error: ", KW_GPU(GetErrorString)(status), " (", file, ":", line, ")", advice);
}

bool kernel_wheels::is_done(KW_GPU(Error_t) status) {
  if (status != KW_GPU(ErrorNotReady)) C10_CUDA_CHECK(status);
  if (status == KW_GPU(ErrorNotReady)) (void)KW_GPU(GetLastError)();
  return status == KW_GPU(Success);
}

KW_BEGIN(c10::cuda)

namespace {

// torch delays switching to a device that has no context yet. So the runtime's current device is
// reliable only if it is the one that an active guard has switched to.
thread_local int guarded_device = -1;

// Then a guard has nothing to switch, and the runtime need not be asked for the current device.
bool has_one_device() {
#ifdef KERNEL_WHEELS_BACKEND_CUDA
  static const bool is_one = device_count() == 1;
  return is_one;
#else
  return false;
#endif
}

DeviceIndex or_current(DeviceIndex index) { return index < 0 ? current_device() : index; }

DeviceIndex cuda_index(Device device) {
  TORCH_CHECK(device.is_cuda(), "CUDAGuard needs a CUDA device, but got ", device);
  return device.index();
}

}  // namespace

DeviceIndex current_device() {
  if (has_one_device()) return 0;
  int32_t index;
  const bool is_known = guarded_device >= 0 && KW_GPU(GetDevice)(&index) == KW_GPU(Success);
  if (is_known && index == guarded_device) return static_cast<DeviceIndex>(index);
  KW_SHIM(aoti_torch_get_current_device_index, &index);
  return static_cast<DeviceIndex>(index);
}

DeviceIndex device_count() {
  int count = 0;
  if (KW_GPU(GetDeviceCount)(&count) != KW_GPU(Success)) (void)KW_GPU(GetLastError)();
  return static_cast<DeviceIndex>(count);
}

void CUDAStream::synchronize() const { KW_SHIM(torch_cuda_stream_synchronize, stream_, index_); }

bool CUDAStream::query() const {
  const CUDAGuard guard(index_);
  return kernel_wheels::is_done(KW_GPU(StreamQuery)(stream_));
}

CaptureStatus currentStreamCaptureStatusMayInitCtx() {
  KW_GPU(StreamCaptureStatus) status;
  C10_CUDA_CHECK(KW_GPU(StreamIsCapturing)(getCurrentCUDAStream(), &status));
  return static_cast<CaptureStatus>(status);
}

CUDAStream getCurrentCUDAStream(DeviceIndex index) {
  index = or_current(index);
  void* stream;
  KW_SHIM(aoti_torch_get_current_cuda_stream, index, &stream);
  return {static_cast<KW_GPU(Stream_t)>(stream), index};
}

CUDAStream getDefaultCUDAStream(DeviceIndex index) { return {nullptr, or_current(index)}; }

void device_synchronize() { C10_CUDA_CHECK(KW_GPU(DeviceSynchronize)()); }

CUDAStream getStreamFromPool(bool high_priority, DeviceIndex index) {
  index = or_current(index);
  void* stream;
  KW_SHIM(torch_get_cuda_stream_from_pool, high_priority, index, &stream);
  return {static_cast<KW_GPU(Stream_t)>(stream), index};
}

void setCurrentCUDAStream(CUDAStream stream) {
  KW_SHIM(torch_set_current_cuda_stream, stream.stream(), stream.device_index());
}

CUDAGuard::CUDAGuard(DeviceIndex index) : guard_(nullptr) {
  if (index == 0 && has_one_device()) return;
  CUDAGuardHandle guard;
  KW_SHIM(aoti_torch_create_cuda_guard, index, &guard);
  guard_ = guard;
  guarded_device = index;
}

CUDAGuard::CUDAGuard(Device device) : CUDAGuard(cuda_index(device)) {}

CUDAGuard::~CUDAGuard() {
  if (!guard_) return;
  guarded_device = -1;
  aoti_torch_delete_cuda_guard(static_cast<CUDAGuardHandle>(guard_));
}

void CUDAGuard::set_index(DeviceIndex index) {
  if (!guard_) return void(CUDAGuard{index});  // which fails for a device that does not exist
  KW_SHIM(aoti_torch_cuda_guard_set_index, static_cast<CUDAGuardHandle>(guard_), index);
}

void CUDAGuard::set_device(Device device) { set_index(or_current(cuda_index(device))); }

CUDAStreamGuard::CUDAStreamGuard(CUDAStream stream) {
  CUDAStreamGuardHandle guard;
  KW_SHIM(aoti_torch_create_cuda_stream_guard, stream.stream(), stream.device_index(), &guard);
  guard_ = guard;
}

CUDAStreamGuard::~CUDAStreamGuard() {
  aoti_torch_delete_cuda_stream_guard(static_cast<CUDAStreamGuardHandle>(guard_));
}

KW_END

KW_GPU_PROPERTIES* at::cuda::getDeviceProperties(DeviceIndex index) {
  static std::atomic<KW_GPU_PROPERTIES*> known[std::numeric_limits<DeviceIndex>::max() + 1];
  if (index < 0) index = current_device();
  KW_GPU_PROPERTIES* first = known[index].load(std::memory_order_acquire);
  if (first) return first;
  auto properties = std::make_unique<KW_GPU_PROPERTIES>();
  C10_CUDA_CHECK(KW_GPU(GetDeviceProperties)(properties.get(), index));
  return known[index].compare_exchange_strong(first, properties.get()) ? properties.release()
                                                                       : first;
}

KW_BEGIN(at)

const Generator& cuda::detail::getDefaultCUDAGenerator(DeviceIndex index) {
  return kernel_wheels::default_generator({kCUDA, index < 0 ? current_device() : index});
}

Generator cuda::detail::createCUDAGenerator(DeviceIndex index) {
  return kernel_wheels::new_generator({kCUDA, index < 0 ? current_device() : index}, nullopt);
}

std::pair<uint64_t, uint64_t> CUDAGeneratorImpl::philox_engine_inputs(uint64_t increment) {
  const auto [seed, offset] = kernel_wheels::call_in_python<std::tuple<int64_t, int64_t>>(
      "reserve_philox", static_cast<GeneratorImpl&>(*this), increment);
  return {seed, offset};
}

PhiloxCudaState CUDAGeneratorImpl::philox_cuda_state(uint64_t increment) {
  KW_GPU(StreamCaptureStatus) status;
  unsigned long long capture;
  C10_CUDA_CHECK(KW_GPU(StreamGetCaptureInfo)(cuda::getCurrentCUDAStream(), &status, &capture));
  if (status == KW_GPU(StreamCaptureStatusNone)) {
    const auto [seed, offset] = philox_engine_inputs(increment);
    return {seed, offset};
  }
  const auto [seed, offset] = kernel_wheels::call_in_python<std::tuple<Tensor, Tensor>>(
      "reserve_philox_in_graph", static_cast<GeneratorImpl&>(*this), increment, capture);
  return {static_cast<int64_t*>(seed.data_ptr()), static_cast<int64_t*>(offset.data_ptr()), 0};
}

KW_END

KW_GPU(DataType) at::cuda::ScalarTypeToCudaDataType(ScalarType type) {
  static constexpr std::pair<ScalarType, KW_GPU(DataType)> known[] = {
      {kByte, KW_GPU_TYPE(R_8U)},
      {kChar, KW_GPU_TYPE(R_8I)},
      {kShort, KW_GPU_TYPE(R_16I)},
      {kInt, KW_GPU_TYPE(R_32I)},
      {kLong, KW_GPU_TYPE(R_64I)},
      {kHalf, KW_GPU_TYPE(R_16F)},
      {kBFloat16, KW_GPU_TYPE(R_16BF)},
      {kFloat, KW_GPU_TYPE(R_32F)},
      {kDouble, KW_GPU_TYPE(R_64F)},
      {kComplexHalf, KW_GPU_TYPE(C_16F)},
      {kComplexFloat, KW_GPU_TYPE(C_32F)},
      {kComplexDouble, KW_GPU_TYPE(C_64F)},
#if defined(KERNEL_WHEELS_BACKEND_CUDA) || HIP_VERSION >= 60300000
      {kFloat8_e4m3fn, KW_GPU_TYPE(R_8F_E4M3)},
      {kFloat8_e5m2, KW_GPU_TYPE(R_8F_E5M2)},
#endif
#ifndef KERNEL_WHEELS_BACKEND_CUDA
      {kFloat8_e4m3fnuz, HIP_R_8F_E4M3_FNUZ},
      {kFloat8_e5m2fnuz, HIP_R_8F_E5M2_FNUZ},
#elif CUDA_VERSION >= 12080
      {kFloat4_e2m1fn_x2, CUDA_R_4F_E2M1},
#endif
  };
  for (const auto& [ours, theirs] : known) {
    if (ours == type) return theirs;
  }
  AT_ERROR("Cannot convert ScalarType ", type, " to " C10_STRINGIZE(KW_GPU(DataType)) ".");
}

using BlasHandle = decltype(at::cuda::getCurrentCUDABlasHandle());

BlasHandle at::cuda::getCurrentCUDABlasHandle() {
  void* handle;
  KW_SHIM(torch_get_current_cuda_blas_handle, &handle);
  return static_cast<BlasHandle>(handle);
}
