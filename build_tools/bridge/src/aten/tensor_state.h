// What the copies of one at::Tensor share: its handle, and the metadata that kernel launchers read
// many times per call.
#pragma once

#include "../abi.h"

namespace kernel_wheels {

// Threads that fill a cache at the same time store the same values.
struct TensorState {
  struct CachedArray {
    std::atomic<uint64_t> stamp{0};
    std::atomic<const int64_t*> values;
    std::atomic<size_t> count;
  };

  C10_ALWAYS_INLINE static TensorState& of(const at::TensorBase& tensor) {
    if (C10_UNLIKELY(!tensor.state_)) fail("an undefined Tensor was used");
    return *tensor.state_;
  }
  // These two move one reference.
  static TensorState* take_from(at::TensorBase& tensor) {
    return std::exchange(tensor.state_, nullptr);
  }
  static at::Tensor into_tensor(TensorState* state) {
    at::Tensor tensor;
    tensor.state_ = state;
    return tensor;
  }

  std::atomic<AtenTensorHandle> handle;
  std::atomic<size_t> references{1};
  std::atomic<bool> is_lent{false};   // the handle is not ours to delete
  std::atomic<uint32_t> packed_type;  // dtype, device type and index: one byte each
  std::atomic<uint64_t> type_stamp{0};
  CachedArray sizes, strides;
  TensorState* next_spare;
  void* impl;  // torch's at::Tensor, if `handle` points here and not to the heap
};

// Assigning it to a handle drops that handle's reference.
inline AtenTensorHandle undefined_handle() {
  static const AtenTensorHandle handle = new_handle(at::Tensor());
  return handle;
}

}  // namespace kernel_wheels
