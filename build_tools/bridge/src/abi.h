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

struct Operator;
struct TensorState;

// One variable, because finding a thread-local one in a shared library takes a function call.
struct ThreadState {
  using DispatchKeys = std::pair<uint64_t, uint64_t>;  // the included and the excluded ones

  const Operator* running_operator;  // from Python, directly or through the dispatcher
  bool is_dispatched;                // whether it is in a kernel that the dispatcher called
  uint64_t next_stamp;
  TensorState* spare_states;
  const DispatchKeys* dispatch_keys;  // torch's own variable
  DispatchKeys keys_without_interception;
};
inline ThreadState& this_thread() {
  static thread_local ThreadState state{};
  ThreadState* address = &state;
  asm("" : "+r"(address));  // or else gcc looks it up again at each use
  return *address;
}

// A tensor caches its metadata until one of these stamps changes. An ATen operator can change its
// shape. Between two calls, Python can also change its dtype and its device.
inline std::atomic<uint64_t> shape_stamp{1}, call_stamp{1};

// A number that was never returned before. Each thread has its own range, which spares a lock.
C10_ALWAYS_INLINE uint64_t new_stamp(ThreadState& thread) {
  constexpr uint64_t kRange = 1 << 24;
  static std::atomic<uint64_t> next_range{kRange};
  if (C10_UNLIKELY(thread.next_stamp % kRange == 0)) {
    thread.next_stamp = next_range.fetch_add(kRange);
  }
  return thread.next_stamp++;
}
inline void invalidate_cached_shapes() {
  shape_stamp.store(new_stamp(this_thread()), std::memory_order_relaxed);
}
C10_ALWAYS_INLINE void start_call(ThreadState& thread = this_thread()) {
  const uint64_t stamp = new_stamp(thread);
  shape_stamp.store(stamp, std::memory_order_relaxed);
  call_stamp.store(stamp, std::memory_order_relaxed);
}

// A slot for a tensor, a string or a list has a handle of the shim. A direct call saves the cost of
// those with slots of the bridge's own, which point to other things and have the lowest bit set.
inline StableIValue own_slot(const void* address) {
  return reinterpret_cast<uintptr_t>(address) | 1;
}
inline bool is_own_slot(StableIValue slot) { return slot & 1; }
template <typename T>
T* address_in(StableIValue own) {
  return reinterpret_cast<T*>(own - 1);
}

// Frees the slot, unless it is a loan.
at::Tensor take_tensor(StableIValue slot);
AtenTensorHandle new_handle(const at::Tensor& tensor);

// A slot for a defined tensor whose handle lives until `end_loan`. It can be taken once, and only
// in this thread. The fork may keep the tensor for longer.
StableIValue lend_tensor(ThreadState& thread, AtenTensorHandle borrowed);
void end_loan(ThreadState& thread, StableIValue slot);

// The slot of `box_result`, which it frees.
class TensorResult {
 public:
  explicit TensorResult(StableIValue slot) : tensor_(take_tensor(slot)) {}
  const at::Tensor& tensor() const { return tensor_; }
  AtenTensorHandle handle() const;  // borrowed
  bool is_only_owner() const;       // whether the handle may be emptied
  bool is_lent() const;             // whether the handle is one that `lend_tensor` got

 private:
  at::Tensor tensor_;
};

[[noreturn]] void fail_in_torch(const char* what, std::string_view cause);

// Throws unless the running torch numbers its dtypes, devices and layouts as our headers do.
void check_enum_codes();

// The schemas that the fork's static initialisers registered with torch's real dispatcher.
std::vector<std::string> schemas_defined_on_load();

}  // namespace kernel_wheels
