// The current device and stream come from torch, and the rest from the vendor's runtime. CUDA's
// static runtime shares torch's driver context. The HIP runtime is the one that torch loaded.
#ifndef USE_CUDA
#define USE_CUDA  // enables the CUDA part of the shim
#endif

#include <kernel_wheels/cuda.h>
#ifdef KERNEL_WHEELS_BACKEND_CUDA
#include <kernel_wheels/cublas.h>
#endif

#include "shim.h"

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

KW_BEGIN(c10::cuda)

namespace {

// torch delays switching to a device that has no context yet. So the runtime's current device is
// reliable only if it is the one that an active guard has switched to.
thread_local int guarded_device = -1;

DeviceIndex or_current(DeviceIndex index) { return index < 0 ? current_device() : index; }

DeviceIndex cuda_index(Device device) {
  TORCH_CHECK(device.is_cuda(), "CUDAGuard needs a CUDA device, but got ", device);
  return device.index();
}

}  // namespace

DeviceIndex current_device() {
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

CUDAGuard::CUDAGuard(DeviceIndex index) {
  CUDAGuardHandle guard;
  KW_SHIM(aoti_torch_create_cuda_guard, index, &guard);
  guard_ = guard;
  guarded_device = index;
}

CUDAGuard::CUDAGuard(Device device) : CUDAGuard(cuda_index(device)) {}

CUDAGuard::~CUDAGuard() {
  guarded_device = -1;
  aoti_torch_delete_cuda_guard(static_cast<CUDAGuardHandle>(guard_));
}

void CUDAGuard::set_index(DeviceIndex index) {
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
  static std::mutex mutex;
  static std::map<DeviceIndex, KW_GPU_PROPERTIES> known;
  if (index < 0) index = current_device();
  const std::lock_guard<std::mutex> lock(mutex);
  auto found = known.find(index);
  if (found == known.end()) {
    KW_GPU_PROPERTIES properties;
    C10_CUDA_CHECK(KW_GPU(GetDeviceProperties)(&properties, index));
    found = known.emplace(index, properties).first;
  }
  return &found->second;
}

#ifdef KERNEL_WHEELS_BACKEND_CUDA
cublasContext* at::cuda::getCurrentCUDABlasHandle() {
  void* handle;
  KW_SHIM(torch_get_current_cuda_blas_handle, &handle);
  return static_cast<cublasContext*>(handle);
}
#endif
