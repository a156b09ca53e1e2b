// at::TensorBase on the shim's getters, and at::Tensor's methods on ATen's operators.
#include <dlfcn.h>
#include <torch/csrc/inductor/aoti_torch/generated/c_shim_aten.h>

#include "shim.h"

using kernel_wheels::call_aten;

KW_BEGIN(at)

namespace {

template <typename T>
T get(const TensorBase& tensor, AOTITorchError (*getter)(AtenTensorHandle, T*), const char* what) {
  T value;
  kernel_wheels::check_shim(getter(tensor.shim_handle(), &value), what);
  return value;
}

int64_t along(IntArrayRef values, int64_t dim) {
  const auto rank = static_cast<int64_t>(values.size());
  TORCH_CHECK_INDEX(rank > 0, "Dimension specified as ", dim, " but tensor has no dimensions");
  TORCH_CHECK_INDEX(dim >= -rank && dim < rank,
                    "Dimension out of range (expected to be in range of [", -rank, ", ", rank - 1,
                    "], but got ", dim, ")");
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

// For a contiguous tensor `view` and `reshape` are the same, and Inductor's shim has the latter, for
// any device, without a look-up by name. It is not promised to stay, so it is optional.
Tensor with_shape(const char* name, const Tensor& tensor, IntArrayRef size) {
  using Reshape = AOTITorchError(AtenTensorHandle, const int64_t*, int64_t, AtenTensorHandle*);
  static const auto reshape =
      reinterpret_cast<Reshape*>(dlsym(RTLD_DEFAULT, "aoti_torch_cpu_reshape"));
  if (!reshape || !tensor.has_storage() || !tensor.is_contiguous()) {
    return call_aten(name, "", tensor, size);
  }
  AtenTensorHandle handle;
  kernel_wheels::check_shim(reshape(tensor.shim_handle(), size.data(), size.size(), &handle), name);
  return Tensor(handle);
}

}  // namespace

TensorBase::TensorBase(AtenTensorHandle owned) : shared_(std::make_shared<Shared>(owned)) {
  if (!get(*this, aoti_torch_is_defined, "defined()")) {
    reset();
    return;
  }
  shared_->dtype = static_cast<ScalarType>(get(*this, aoti_torch_get_dtype, "scalar_type()"));
  shared_->device = {static_cast<DeviceType>(get(*this, aoti_torch_get_device_type, "device()")),
                     static_cast<DeviceIndex>(get(*this, aoti_torch_get_device_index, "device()"))};
}

// ATen describes an undefined tensor as one-dimensional and empty.
int64_t TensorBase::dim() const { return defined() ? get(*this, aoti_torch_get_dim, "dim()") : 1; }

int64_t TensorBase::numel() const {
  return defined() ? get(*this, aoti_torch_get_numel, "numel()") : 0;
}

IntArrayRef TensorBase::recall(Remembered& known,
                               AOTITorchError (*getter)(AtenTensorHandle, int64_t**),
                               const char* what) const {
  constexpr auto relaxed = std::memory_order_relaxed;
  const uint64_t now = kernel_wheels::shape_generation.load(relaxed);
  if (known.generation.load(std::memory_order_acquire) != now) {
    known.values.store(get(*this, getter, what), relaxed);
    known.count.store(dim(), relaxed);
    known.generation.store(now, std::memory_order_release);
  }
  return {known.values.load(relaxed), known.count.load(relaxed)};
}

IntArrayRef TensorBase::sizes() const {
  static constexpr int64_t nothing = 0;
  if (!defined()) return {&nothing, 1};
  return recall(shared_->sizes, aoti_torch_get_sizes, "sizes()");
}

IntArrayRef TensorBase::strides() const {
  return recall(shared().strides, aoti_torch_get_strides, "strides()");
}

int64_t TensorBase::size(int64_t dim) const { return along(sizes(), dim); }

int64_t TensorBase::stride(int64_t dim) const { return along(strides(), dim); }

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

void TensorBase::require_dtype(ScalarType expected) const {
  TORCH_CHECK(scalar_type() == expected, "expected scalar type ", expected, " but found ",
              scalar_type());
}

Tensor Tensor::view(IntArrayRef size) const { return with_shape("aten::view", *this, size); }

Tensor Tensor::view(ScalarType dtype) const {
  return call_aten("aten::view", "dtype", *this, dtype);
}

Tensor Tensor::reshape(IntArrayRef size) const { return with_shape("aten::reshape", *this, size); }

Tensor Tensor::flatten(int64_t start_dim, int64_t end_dim) const {
  return call_aten("aten::flatten", "using_ints", *this, start_dim, end_dim);
}

Tensor Tensor::transpose(int64_t dim0, int64_t dim1) const {
  return call_aten("aten::transpose", "int", *this, dim0, dim1);
}

Tensor Tensor::t() const { return call_aten("aten::t", "", *this); }

Tensor Tensor::permute(IntArrayRef dims) const {
  return call_aten("aten::permute", "", *this, dims);
}

Tensor Tensor::slice(int64_t dim, std::optional<int64_t> start, std::optional<int64_t> end,
                     int64_t step) const {
  return call_aten("aten::slice", "Tensor", *this, dim, start, end, step);
}

Tensor Tensor::narrow(int64_t dim, int64_t start, int64_t length) const {
  return call_aten("aten::narrow", "", *this, dim, start, length);
}

Tensor Tensor::select(int64_t dim, int64_t index) const {
  return call_aten("aten::select", "int", *this, dim, index);
}

Tensor Tensor::squeeze() const { return call_aten("aten::squeeze", "", *this); }

Tensor Tensor::squeeze(int64_t dim) const { return call_aten("aten::squeeze", "dim", *this, dim); }

Tensor Tensor::unsqueeze(int64_t dim) const { return call_aten("aten::unsqueeze", "", *this, dim); }

Tensor Tensor::expand(IntArrayRef size) const {
  return call_aten("aten::expand", "", *this, size, false);
}

Tensor Tensor::as_strided(IntArrayRef size, IntArrayRef stride,
                          std::optional<int64_t> storage_offset) const {
  return call_aten("aten::as_strided", "", *this, size, stride, storage_offset);
}

Tensor Tensor::detach() const { return call_aten("aten::detach", "", *this); }

Tensor Tensor::index(std::initializer_list<indexing::TensorIndex> indices) const {
  using Kind = indexing::TensorIndex::Kind;
  int64_t named = 0;
  for (const auto& index : indices) named += index.kind == Kind::Integer || index.kind == Kind::Range;
  TORCH_CHECK_INDEX(named <= dim(), "too many indices for tensor of dimension ", dim());
  Tensor part = *this;
  int64_t at = 0;
  for (const auto& index : indices) {
    if (index.kind == Kind::Integer) {
      part = part.select(at, index.integer);
    } else if (index.kind == Kind::Range) {
      part = part.slice(at++, index.range.start, index.range.stop, index.range.step);
    } else if (index.kind == Kind::NewAxis) {
      part = part.unsqueeze(at++);
    } else {
      at += dim() - named;
    }
  }
  return part;
}

std::vector<Tensor> Tensor::chunk(int64_t chunks, int64_t dim) const {
  return call_aten<std::vector<Tensor>>("aten::chunk", "", *this, chunks, dim);
}

std::vector<Tensor> Tensor::split(int64_t size, int64_t dim) const {
  return call_aten<std::vector<Tensor>>("aten::split", "Tensor", *this, size, dim);
}

std::vector<Tensor> Tensor::unbind(int64_t dim) const {
  return call_aten<std::vector<Tensor>>("aten::unbind", "int", *this, dim);
}

Tensor Tensor::contiguous(MemoryFormat format) const {
  return is_contiguous(format) ? *this : call_aten("aten::contiguous", "", *this, format);
}

Tensor Tensor::clone(std::optional<MemoryFormat> format) const {
  return call_aten("aten::clone", "", *this, format);
}

Tensor Tensor::to(const TensorOptions& options, bool non_blocking, bool copy) const {
  TORCH_CHECK(!options.requires_grad(), "Tensor::to cannot set requires_grad");
  return call_aten("aten::to", "dtype_layout", *this, options.scalar_type_opt(),
                   options.layout_opt(), options.device_opt(), options.pinned_memory_opt(),
                   non_blocking, copy, options.memory_format_opt());
}

Tensor Tensor::flip(IntArrayRef dims) const { return call_aten("aten::flip", "", *this, dims); }

Tensor Tensor::repeat(IntArrayRef repeats) const {
  return call_aten("aten::repeat", "", *this, repeats);
}

Tensor Tensor::index_select(int64_t dim, const Tensor& index) const {
  return call_aten("aten::index_select", "", *this, dim, index);
}

const Tensor& Tensor::resize_(IntArrayRef size) const {
  call_aten("aten::resize_", "", *this, size, std::optional<MemoryFormat>());
  return *this;
}

Tensor& Tensor::index_put_(std::initializer_list<indexing::TensorIndex> indices,
                           const Operand& value) {
  const Tensor part = index(indices);
  if (!value.tensor) {
    part.fill_(value.number);
    return *this;
  }
  Tensor source = *value.tensor;
  while (source.dim() > part.dim() && source.size(0) == 1) source = source.squeeze(0);
  part.copy_(source);
  return *this;
}

Tensor& Tensor::copy_(const Tensor& source, bool non_blocking) const {
  kernel_wheels::check_shim(aoti_torch_copy_(shim_handle(), source.shim_handle(), non_blocking),
                            "aten::copy_");
  return const_cast<Tensor&>(*this);
}

Tensor& Tensor::zero_() const {
  kernel_wheels::check_shim(aoti_torch_zero_(shim_handle()), "aten::zero_");
  return const_cast<Tensor&>(*this);
}

Tensor& Tensor::fill_(const Scalar& value) const {
  // The shim fills from a double, which would round a large int64.
  if (!value.isFloatingPoint() && (scalar_type() == kLong || scalar_type() == kUInt64)) {
    AtenTensorHandle exact;
    KW_SHIM(aoti_torch_scalar_to_tensor_int64, value.toLong(), &exact);
    call_aten("aten::fill_", "Tensor", *this, Tensor(exact));
  } else {
    kernel_wheels::check_shim(aoti_torch_aten_fill__Scalar(shim_handle(), value.toDouble()),
                              "aten::fill_");
  }
  return const_cast<Tensor&>(*this);
}

#define KW_DEFINE_ITEM(T, shim_name)                           \
  template <>                                                  \
  T Tensor::item<T>() const {                                  \
    return get(*this, aoti_torch_item_##shim_name, "item()");  \
  }
KW_FOR_EACH_ITEM_TYPE(KW_DEFINE_ITEM)
#undef KW_DEFINE_ITEM

KW_END
