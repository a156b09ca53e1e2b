// Streams, guards, device properties and error checks, for CUDA and for HIP.
#pragma once

#include <kernel_wheels/aten.h>
#include <kernel_wheels/gpu_runtime.h>

namespace kernel_wheels {
void check_cuda(KW_GPU(Error_t) status, const char* file, int line);
// Takes the result of a query, and throws for an error other than "not ready".
bool is_done(KW_GPU(Error_t) status);
}  // namespace kernel_wheels

#define C10_CUDA_CHECK(call) ::kernel_wheels::check_cuda((call), __FILE__, __LINE__)
#define AT_CUDA_CHECK C10_CUDA_CHECK
#define C10_CUDA_KERNEL_LAUNCH_CHECK() C10_CUDA_CHECK(KW_GPU(GetLastError)())

KW_BEGIN(c10::cuda)

DeviceIndex current_device();
DeviceIndex device_count();
void device_synchronize();

enum class CaptureStatus {
  None = KW_GPU(StreamCaptureStatusNone),
  Active = KW_GPU(StreamCaptureStatusActive),
  Invalidated = KW_GPU(StreamCaptureStatusInvalidated),
};
CaptureStatus currentStreamCaptureStatusMayInitCtx();

class CUDAStream {
 public:
  CUDAStream(KW_GPU(Stream_t) stream, DeviceIndex index) : stream_(stream), index_(index) {}

  KW_GPU(Stream_t) stream() const { return stream_; }
  operator KW_GPU(Stream_t)() const { return stream_; }
  DeviceIndex device_index() const { return index_; }
  Device device() const { return Device(kCUDA, index_); }
  void synchronize() const;
  bool query() const;

  bool operator==(const CUDAStream& other) const {
    return stream_ == other.stream_ && index_ == other.index_;
  }
  bool operator!=(const CUDAStream& other) const { return !(*this == other); }

 private:
  KW_GPU(Stream_t) stream_;
  DeviceIndex index_;
};

CUDAStream getCurrentCUDAStream(DeviceIndex index = -1);
CUDAStream getDefaultCUDAStream(DeviceIndex index = -1);
inline CUDAStream getStreamFromExternal(KW_GPU(Stream_t) stream, DeviceIndex index) {
  return {stream, index};
}
CUDAStream getStreamFromPool(bool high_priority = false, DeviceIndex index = -1);
void setCurrentCUDAStream(CUDAStream stream);

class CUDAGuard {
 public:
  explicit CUDAGuard(DeviceIndex index);
  explicit CUDAGuard(Device device);
  CUDAGuard(const CUDAGuard&) = delete;
  CUDAGuard& operator=(const CUDAGuard&) = delete;
  ~CUDAGuard();

  void set_index(DeviceIndex index);
  void set_device(Device device);

 private:
  void* guard_;
};

class OptionalCUDAGuard {
 public:
  OptionalCUDAGuard() = default;
  explicit OptionalCUDAGuard(std::optional<Device> device) {
    if (device) guard_.emplace(*device);
  }
  explicit OptionalCUDAGuard(std::optional<DeviceIndex> index) {
    if (index) guard_.emplace(*index);
  }

  void set_device(Device device) {
    if (guard_) {
      guard_->set_device(device);
    } else {
      guard_.emplace(device);
    }
  }
  void set_index(DeviceIndex index) { set_device(Device(kCUDA, index)); }
  void reset() { guard_.reset(); }

 private:
  std::optional<CUDAGuard> guard_;
};

class CUDAStreamGuard {
 public:
  explicit CUDAStreamGuard(CUDAStream stream);
  CUDAStreamGuard(const CUDAStreamGuard&) = delete;
  CUDAStreamGuard& operator=(const CUDAStreamGuard&) = delete;
  ~CUDAStreamGuard();

 private:
  void* guard_;
};

KW_END

KW_BEGIN(at::cuda)

inline bool is_available() { return device_count() > 0; }
inline int64_t getNumGPUs() { return device_count(); }
KW_GPU_PROPERTIES* getDeviceProperties(DeviceIndex index);
inline KW_GPU_PROPERTIES* getCurrentDeviceProperties() { return getDeviceProperties(-1); }
inline int warp_size() { return getCurrentDeviceProperties()->warpSize; }
inline CaptureStatus currentStreamCaptureStatus() { return currentStreamCaptureStatusMayInitCtx(); }

KW_END

template <>
struct std::hash<c10::cuda::CUDAStream> {
  size_t operator()(c10::cuda::CUDAStream stream) const noexcept {
    return std::hash<void*>()(stream.stream()) ^ stream.device_index();
  }
};
