// Implements at::TensorBase with the shim's getters, and the methods of at::Tensor that are not
// generated.
#include <kernel_wheels/shapes.h>

#include <algorithm>

#include "call.h"
#include "tensor_state.h"

KW_BEGIN(at)

namespace {

using kernel_wheels::TensorState;
constexpr auto relaxed = std::memory_order_relaxed;

template <typename T>
C10_ALWAYS_INLINE T get(const TensorBase& tensor, AOTITorchError (*getter)(AtenTensorHandle, T*),
                        const char* what) {
  T value;
  kernel_wheels::check_shim(getter(TensorState::of(tensor).handle, &value), what);
  return value;
}

[[noreturn]] __attribute__((noinline, cold)) void reject_dim(int64_t dim, int64_t rank) {
  TORCH_CHECK_INDEX(rank > 0, "Dimension specified as ", dim, " but tensor has no dimensions");
  maybe_wrap_dim(dim, rank);  // throws
  __builtin_unreachable();
}

C10_ALWAYS_INLINE int64_t value_at_dim(IntArrayRef values, int64_t dim) {
  const auto rank = static_cast<int64_t>(values.size());
  if (dim < -rank || dim >= rank) reject_dim(dim, rank);
  return values[dim < 0 ? dim + rank : dim];
}

// Whether the dimensions, innermost first in `order`, tile memory without gaps.
bool is_dense_in_order(const TensorBase& tensor, IntArrayRef order) {
  if (tensor.dim() != static_cast<int64_t>(order.size())) return false;
  int64_t expected = 1;
  for (int64_t dim : order) {
    if (tensor.size(dim) != 1 && tensor.stride(dim) != expected) return false;
    expected *= tensor.size(dim);
  }
  return true;
}

__attribute__((noinline)) void read_type(const TensorBase& tensor, uint64_t stamp) {
  const uint8_t dtype = get(tensor, aoti_torch_get_dtype, "scalar_type()");
  const uint8_t device = get(tensor, aoti_torch_get_device_type, "device()");
  const uint8_t index = get(tensor, aoti_torch_get_device_index, "device()");
  TensorState& state = TensorState::of(tensor);
  state.packed_type.store(dtype | device << 8 | index << 16, relaxed);
  state.type_stamp.store(stamp, std::memory_order_release);
}

inline uint32_t packed_type(const TensorBase& tensor) {
  const TensorState& state = TensorState::of(tensor);
  const uint64_t now = kernel_wheels::call_stamp.load(relaxed);
  if (state.type_stamp.load(std::memory_order_acquire) != now) read_type(tensor, now);
  return state.packed_type.load(relaxed);
}

// Either cached array has it.
C10_ALWAYS_INLINE int64_t rank_of(const TensorBase& tensor, uint64_t now, const char* what) {
  const TensorState& state = TensorState::of(tensor);
  for (const TensorState::CachedArray* cache : {&state.sizes, &state.strides}) {
    if (cache->stamp.load(std::memory_order_acquire) == now) return cache->count.load(relaxed);
  }
  return get(tensor, aoti_torch_get_dim, what);
}

template <auto Cache, auto Getter>
__attribute__((noinline)) void read_array(const TensorBase& tensor, uint64_t stamp,
                                          const char* what) {
  TensorState::CachedArray& cache = TensorState::of(tensor).*Cache;
  cache.values.store(get(tensor, Getter, what), relaxed);
  cache.count.store(rank_of(tensor, stamp, what), relaxed);
  cache.stamp.store(stamp, std::memory_order_release);
}

template <auto Cache, auto Getter>
C10_ALWAYS_INLINE IntArrayRef cached_array(const TensorBase& tensor, const char* what) {
  const TensorState::CachedArray& cache = TensorState::of(tensor).*Cache;
  const uint64_t now = kernel_wheels::shape_stamp.load(relaxed);
  if (cache.stamp.load(std::memory_order_acquire) != now) {
    read_array<Cache, Getter>(tensor, now, what);
  }
  return {cache.values.load(relaxed), cache.count.load(relaxed)};
}

}  // namespace

ScalarType TensorBase::scalar_type() const {
  return defined() ? static_cast<ScalarType>(packed_type(*this) & 0xff) : ScalarType::Undefined;
}

Device TensorBase::device() const {
  const uint32_t bytes = packed_type(*this);
  return {static_cast<DeviceType>(bytes >> 8 & 0xff), static_cast<DeviceIndex>(bytes >> 16)};
}

// ATen describes an undefined tensor as one-dimensional and empty.
int64_t TensorBase::dim() const {
  return defined() ? rank_of(*this, kernel_wheels::shape_stamp.load(relaxed), "dim()") : 1;
}

int64_t TensorBase::numel() const {
  return defined() ? get(*this, aoti_torch_get_numel, "numel()") : 0;
}

IntArrayRef TensorBase::sizes() const {
  static constexpr int64_t nothing = 0;
  if (!defined()) return {&nothing, 1};
  return cached_array<&TensorState::sizes, aoti_torch_get_sizes>(*this, "sizes()");
}

IntArrayRef TensorBase::strides() const {
  return cached_array<&TensorState::strides, aoti_torch_get_strides>(*this, "strides()");
}

__attribute__((flatten)) int64_t TensorBase::size(int64_t dim) const {
  return value_at_dim(sizes(), dim);
}

__attribute__((flatten)) int64_t TensorBase::stride(int64_t dim) const {
  return value_at_dim(strides(), dim);
}

c10::Storage TensorBase::storage() const {
  return c10::Storage(get(*this, aoti_torch_get_storage_size, "storage()"));
}

int64_t TensorBase::storage_offset() const {
  return get(*this, aoti_torch_get_storage_offset, "storage_offset()");
}

bool TensorBase::is_contiguous(MemoryFormat format) const {
  if (format == MemoryFormat::ChannelsLast) return is_dense_in_order(*this, {1, 3, 2, 0});
  if (format == MemoryFormat::ChannelsLast3d) return is_dense_in_order(*this, {1, 4, 3, 2, 0});
  return get(*this, aoti_torch_is_contiguous, "is_contiguous()");
}

Layout TensorBase::layout() const {
  return static_cast<Layout>(get(*this, aoti_torch_get_layout, "layout()"));
}

void* TensorBase::data_ptr() const { return get(*this, torch_get_mutable_data_ptr, "data_ptr()"); }

const void* TensorBase::const_data_ptr() const {
  return get(*this, torch_get_const_data_ptr, "const_data_ptr()");
}

void* TensorBase::typed_data_ptr(ScalarType expected, bool for_writing) const {
  const ScalarType found = scalar_type();
  if (found != expected) {
    kernel_wheels::fail("expected scalar type ", expected, " but found ", found);
  }
  if (void* address = for_writing ? data_ptr() : const_cast<void*>(const_data_ptr())) {
    return address;
  }
  // Unlike the untyped one, torch's typed pointer is not null for an empty slice of real memory.
  if (get(*this, aoti_torch_get_storage_size, "data_ptr()") < element_size()) return nullptr;
  const auto* start =
      static_cast<const char*>(as_tensor().as_strided({1}, {1}, 0).const_data_ptr());
  return start ? const_cast<char*>(start) + storage_offset() * element_size() : nullptr;
}

Tensor TensorBase::as_tensor() const {
  Tensor tensor;
  static_cast<TensorBase&>(tensor) = *this;
  return tensor;
}

// Only a meta tensor can have symbolic sizes. The dispatcher turns one into its value, with a
// guard.
SymInt TensorBase::sym_size(int64_t dim) const {
  return is_meta() ? __dispatch_sym_size(as_tensor(), dim) : size(dim);
}

SymInt TensorBase::sym_stride(int64_t dim) const {
  return is_meta() ? __dispatch_sym_stride(as_tensor(), dim) : stride(dim);
}

SymInt TensorBase::sym_numel() const {
  return is_meta() ? __dispatch_sym_numel(as_tensor()) : numel();
}

bool TensorBase::is_non_overlapping_and_dense() const {
  std::vector<std::pair<int64_t, int64_t>> steps;
  for (int64_t axis = 0; axis < dim(); ++axis) {
    if (size(axis) > 1) steps.emplace_back(stride(axis), size(axis));
  }
  std::sort(steps.begin(), steps.end());
  int64_t expected = 1;
  for (const auto& [step, count] : steps) {
    if (step != std::exchange(expected, expected * count)) return numel() == 0;
  }
  return true;
}

bool TensorBase::is_neg() const { return __dispatch_is_neg(as_tensor()); }

bool TensorBase::is_conj() const { return is_complex() && __dispatch_is_conj(as_tensor()); }

bool TensorBase::requires_grad() const {
  return defined() && kernel_wheels::call_in_python<bool>("requires_grad", as_tensor());
}

// Like torch, rejects a negated or conjugated view, so an old CHECK_CUDA keeps it from the kernel.
DeprecatedTypeProperties TensorBase::type() const {
  TORCH_CHECK(!is_neg() && !is_conj(),
              "Tensor::type() does not work on a negated or conjugated view");
  return {scalar_type(), device()};
}

Tensor Tensor::contiguous(MemoryFormat format) const {
  return is_contiguous(format) ? *this : __dispatch_contiguous(format);
}

Tensor Tensor::conj() const { return is_complex() ? __dispatch_conj() : *this; }

const Tensor& Tensor::set_requires_grad(bool required) const {
  KW_SHIM(torch_set_requires_grad, shim_handle(), required);
  return *this;
}

std::ostream& operator<<(std::ostream& out, const Tensor& tensor) {
  return out << kernel_wheels::call_in_python<std::string>("describe", tensor);
}

#define KW_DEFINE_ITEM(T, shim_name)                          \
  template <>                                                 \
  T Tensor::item<T>() const {                                 \
    return get(*this, aoti_torch_item_##shim_name, "item()"); \
  }
KW_FOR_EACH_ITEM_TYPE(KW_DEFINE_ITEM)
#undef KW_DEFINE_ITEM

KW_END
