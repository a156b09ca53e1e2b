// What differs between the two ABIs: src/aten/ answers for the stable one, src/libtorch/ for ATen.
#pragma once

#include <kernel_wheels/boxing.h>

#include <atomic>
#include <utility>

namespace kernel_wheels {

template <typename T>
class ScopedValue {
 public:
  ScopedValue(T& variable, T value) : variable_(variable), before_(std::exchange(variable, value)) {}
  ScopedValue(const ScopedValue&) = delete;
  ~ScopedValue() { variable_ = before_; }

 private:
  T& variable_;
  T before_;
};

// A tensor remembers what it has read until code that could change it has run. An ATen operator
// can change its shape. Python, between two calls, can also change its dtype and its device.
inline std::atomic<uint64_t> shape_generation{1}, call_generation{1};
inline void forget_shapes() { shape_generation.fetch_add(1, std::memory_order_relaxed); }
inline void start_call() {
  forget_shapes();
  call_generation.fetch_add(1, std::memory_order_relaxed);
}

// Whether this thread is in a kernel that the dispatcher called.
inline thread_local bool is_dispatched = false;

at::Tensor adopt(AtenTensorHandle owned);
AtenTensorHandle new_handle(const at::Tensor& tensor);

// Throws unless the running torch numbers its dtypes, devices and layouts as our headers do.
void check_enum_codes();

// Of the operators that the fork's static initialisers gave to a real dispatcher.
std::vector<std::string> schemas_defined_on_load();

}  // namespace kernel_wheels
