// What differs between the two ABIs. src/aten/ implements it for the stable ABI, and src/libtorch/
// for the libtorch ABI.
#pragma once

#include <kernel_wheels/boxing.h>

#include <atomic>
#include <utility>

namespace kernel_wheels {

template <typename T>
class ScopedValue {
 public:
  ScopedValue(T& variable, T value)
      : variable_(variable), before_(std::exchange(variable, value)) {}
  ScopedValue(const ScopedValue&) = delete;
  ~ScopedValue() { variable_ = before_; }

 private:
  T& variable_;
  T before_;
};

// A tensor caches its metadata until one of these counters changes. An ATen operator can change
// its shape. Between two calls, Python can also change its dtype and its device.
inline std::atomic<uint64_t> shape_generation{1}, call_generation{1};
inline void invalidate_cached_shapes() { shape_generation.fetch_add(1, std::memory_order_relaxed); }
inline void start_call() {
  invalidate_cached_shapes();
  call_generation.fetch_add(1, std::memory_order_relaxed);
}

// Whether this thread is in a kernel that the dispatcher called.
inline thread_local bool is_dispatched = false;

at::Tensor tensor_from_handle(AtenTensorHandle owned);
AtenTensorHandle new_handle(const at::Tensor& tensor);

// Throws unless the running torch numbers its dtypes, devices and layouts as our headers do.
void check_enum_codes();

// The schemas that the fork's static initialisers registered with torch's real dispatcher.
std::vector<std::string> schemas_defined_on_load();

}  // namespace kernel_wheels
