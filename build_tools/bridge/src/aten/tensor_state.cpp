// Who owns a tensor's handle: reference counts, and the loans of a direct call.
#include "tensor_state.h"

#include <kernel_wheels/operator.h>

namespace kernel_wheels {
namespace {

// The states of ended loans are kept, because allocating one takes a fifth of a short call.
__attribute__((noinline)) TensorState* new_state_for_loans() {
  static thread_local struct AtThreadExit {
    ~AtThreadExit() {
      TensorState*& spare = this_thread().spare_states;
      while (spare) delete std::exchange(spare, spare->next_spare);
    }
  } free_spare_states;
  return new TensorState;
}

void release(TensorState* state) {
  const bool is_last = state->references.load(std::memory_order_acquire) == 1;
  if (!is_last && state->references.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
  const AtenTensorHandle handle = state->handle.load(std::memory_order_relaxed);
  if (handle == static_cast<void*>(&state->impl)) {
    aoti_torch_assign_tensors(undefined_handle(), handle);
  } else {
    aoti_torch_delete_tensor_object(handle);
  }
  delete state;
}

// Another thread may still use the borrowed handle, which stays valid: it is in the tensor's Python
// object, and torch keeps that while C++ has a reference.
__attribute__((noinline)) void keep_after_loan(TensorState* state) {
  AtenTensorHandle owned;
  if (aoti_torch_new_tensor_handle(state->handle, &owned) != AOTI_TORCH_SUCCESS) std::terminate();
  state->is_lent = false;
  state->handle = owned;
  release(state);
}

}  // namespace

at::Tensor take_tensor(StableIValue slot) {
  if (!is_own_slot(slot)) return at::Tensor(reinterpret_cast<AtenTensorHandle>(slot));
  return TensorState::into_tensor(address_in<TensorState>(slot));
}

AtenTensorHandle new_handle(const at::Tensor& tensor) {
  AtenTensorHandle handle;
  if (tensor.defined()) {
    KW_SHIM(aoti_torch_new_tensor_handle, tensor.shim_handle(), &handle);
  } else {
    KW_SHIM(aoti_torch_new_uninitialized_tensor, &handle);
  }
  return handle;
}

StableIValue lend_tensor(ThreadState& thread, AtenTensorHandle borrowed) {
  constexpr auto relaxed = std::memory_order_relaxed;
  TensorState* state = thread.spare_states;
  if (state) thread.spare_states = state->next_spare;
  state = new (state ? state : new_state_for_loans()) TensorState;
  state->handle.store(borrowed, relaxed);
  state->is_lent.store(true, relaxed);
  state->references.store(2, relaxed);  // the loan and the slot
  return own_slot(state);
}

void end_loan(ThreadState& thread, StableIValue slot) {
  TensorState* state = address_in<TensorState>(slot);
  if (state->references.load(std::memory_order_acquire) == 1) {
    state->next_spare = std::exchange(thread.spare_states, state);
    return;
  }
  keep_after_loan(state);
}

StableIValue box_result(at::Tensor tensor) { return own_slot(TensorState::take_from(tensor)); }

AtenTensorHandle TensorResult::handle() const { return tensor_.shim_handle(); }

bool TensorResult::is_only_owner() const { return TensorState::of(tensor_).references == 1; }

bool TensorResult::is_lent() const { return TensorState::of(tensor_).is_lent; }

}  // namespace kernel_wheels

KW_BEGIN(at)

TensorBase::TensorBase(AtenTensorHandle owned) : state_(new kernel_wheels::TensorState) {
  state_->handle.store(owned, std::memory_order_relaxed);
  bool is_defined;
  KW_SHIM(aoti_torch_is_defined, owned, &is_defined);
  if (!is_defined) reset();
}

TensorBase::TensorBase(const TensorBase& other) : state_(other.state_) {
  if (state_) state_->references.fetch_add(1, std::memory_order_relaxed);
}

TensorBase& TensorBase::operator=(TensorBase&& other) noexcept {
  TensorBase taken(std::move(other));
  std::swap(state_, taken.state_);
  return *this;
}

void TensorBase::reset() noexcept {
  if (state_) kernel_wheels::release(std::exchange(state_, nullptr));
}

AtenTensorHandle TensorBase::shim_handle() const {
  return kernel_wheels::TensorState::of(*this).handle.load(std::memory_order_acquire);
}

KW_END
