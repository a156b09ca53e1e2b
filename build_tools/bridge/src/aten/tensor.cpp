// Implements at::TensorBase with the shim's getters, and the methods of at::Tensor that are not
// generated.
#include <kernel_wheels/shapes.h>

#include <algorithm>

#include "call.h"

KW_BEGIN(at)

namespace {

template <typename T>
T get(const TensorBase& tensor, AOTITorchError (*getter)(AtenTensorHandle, T*), const char* what) {
  T value;
  kernel_wheels::check_shim(getter(tensor.shim_handle(), &value), what);
  return value;
}

int64_t value_at_dim(IntArrayRef values, int64_t dim) {
  const auto rank = static_cast<int64_t>(values.size());
  TORCH_CHECK_INDEX(rank > 0, "Dimension specified as ", dim, " but tensor has no dimensions");
  return values[maybe_wrap_dim(dim, rank)];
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

}  // namespace

TensorBase::TensorBase(AtenTensorHandle owned) : shared_(std::make_shared<Shared>(owned)) {
  if (!get(*this, aoti_torch_is_defined, "defined()")) reset();
}

TensorBase::DtypeAndDevice TensorBase::dtype_and_device() const {
  constexpr auto relaxed = std::memory_order_relaxed;
  const Shared& cache = shared();
  const uint64_t now = kernel_wheels::call_generation.load(relaxed);
  if (cache.type_generation.load(std::memory_order_acquire) != now) {
    const uint8_t dtype = get(*this, aoti_torch_get_dtype, "scalar_type()");
    const uint8_t device = get(*this, aoti_torch_get_device_type, "device()");
    const uint8_t index = get(*this, aoti_torch_get_device_index, "device()");
    cache.packed_type.store(dtype | device << 8 | index << 16, relaxed);
    cache.type_generation.store(now, std::memory_order_release);
  }
  const uint32_t bytes = cache.packed_type.load(relaxed);
  return {static_cast<ScalarType>(bytes & 0xff),
          {static_cast<DeviceType>(bytes >> 8 & 0xff), static_cast<DeviceIndex>(bytes >> 16)}};
}

// ATen describes an undefined tensor as one-dimensional and empty.
int64_t TensorBase::dim() const { return defined() ? get(*this, aoti_torch_get_dim, "dim()") : 1; }

int64_t TensorBase::numel() const {
  return defined() ? get(*this, aoti_torch_get_numel, "numel()") : 0;
}

IntArrayRef TensorBase::read_cached(CachedArray& cache,
                                    AOTITorchError (*getter)(AtenTensorHandle, int64_t**),
                                    const char* what) const {
  constexpr auto relaxed = std::memory_order_relaxed;
  const uint64_t now = kernel_wheels::shape_generation.load(relaxed);
  if (cache.generation.load(std::memory_order_acquire) != now) {
    cache.values.store(get(*this, getter, what), relaxed);
    cache.count.store(dim(), relaxed);
    cache.generation.store(now, std::memory_order_release);
  }
  return {cache.values.load(relaxed), cache.count.load(relaxed)};
}

IntArrayRef TensorBase::sizes() const {
  static constexpr int64_t nothing = 0;
  if (!defined()) return {&nothing, 1};
  return read_cached(shared_->sizes, aoti_torch_get_sizes, "sizes()");
}

IntArrayRef TensorBase::strides() const {
  return read_cached(shared().strides, aoti_torch_get_strides, "strides()");
}

int64_t TensorBase::size(int64_t dim) const { return value_at_dim(sizes(), dim); }

int64_t TensorBase::stride(int64_t dim) const { return value_at_dim(strides(), dim); }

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
  TORCH_CHECK(scalar_type() == expected, "expected scalar type ", expected, " but found ",
              scalar_type());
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
  tensor.shared_ = shared_;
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
