// at::cuda::CUDAEvent. As in torch, the event is made on the device of its first stream.
#pragma once

#include <kernel_wheels/cuda.h>

KW_BEGIN(at::cuda)

class CUDAEvent {
 public:
  CUDAEvent(unsigned int flags = KW_GPU(EventDisableTiming)) : flags_(flags) {}

  bool isCreated() const { return event_ != nullptr; }
  DeviceIndex device_index() const { return index_; }
  KW_GPU(Event_t) event() const { return event_.get(); }
  operator KW_GPU(Event_t)() const { return event(); }

  void record(const CUDAStream& stream = getCurrentCUDAStream()) {
    const CUDAGuard guard(stream.device_index());
    if (!event_) {
      KW_GPU(Event_t) made;
      C10_CUDA_CHECK(KW_GPU(EventCreateWithFlags)(&made, flags_));
      event_.reset(made);
      index_ = stream.device_index();
    }
    TORCH_CHECK(index_ == stream.device_index(), "the event is on device ", +index_,
                ", but the stream is on device ", +stream.device_index());
    C10_CUDA_CHECK(KW_GPU(EventRecord)(event(), stream));
  }
  void block(const CUDAStream& stream) const {
    if (!event_) return;
    const CUDAGuard guard(stream.device_index());
    C10_CUDA_CHECK(KW_GPU(StreamWaitEvent)(stream, event(), 0));
  }
  void synchronize() const {
    if (event_) C10_CUDA_CHECK(KW_GPU(EventSynchronize)(event()));
  }
  bool query() const { return !event_ || kernel_wheels::is_done(KW_GPU(EventQuery)(event())); }
  float elapsed_time(const CUDAEvent& end) const {
    float milliseconds;
    C10_CUDA_CHECK(KW_GPU(EventElapsedTime)(&milliseconds, event(), end.event()));
    return milliseconds;
  }

 private:
  struct Destroy {
    void operator()(KW_GPU(Event_t) event) const { (void)KW_GPU(EventDestroy)(event); }
  };

  unsigned int flags_;
  DeviceIndex index_ = -1;
  std::unique_ptr<std::remove_pointer_t<KW_GPU(Event_t)>, Destroy> event_;
};

KW_END
