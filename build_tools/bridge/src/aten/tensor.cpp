// Implements at::TensorBase with the shim's getters, and at::Tensor with ATen's operators.
#include <dlfcn.h>
#include <kernel_wheels/factories.h>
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

int64_t value_at_dim(IntArrayRef values, int64_t dim) {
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

// For a contiguous tensor, `view` and `reshape` are the same. Inductor's shim has a `reshape` that
// works on any device and skips the operator lookup by name. It is not part of the stable ABI, so
// it is optional. Its result is used only if the data pointer is unchanged: it copies a negated or
// conjugated view, and under torch.func there is no data pointer.
Tensor view_or_reshape(const char* name, const Tensor& tensor, IntArrayRef size) {
  using Reshape = AOTITorchError(AtenTensorHandle, const int64_t*, int64_t, AtenTensorHandle*);
  static const auto reshape =
      reinterpret_cast<Reshape*>(dlsym(RTLD_DEFAULT, "aoti_torch_cpu_reshape"));
  if (reshape && !kernel_wheels::is_dispatched && tensor.has_storage() && tensor.is_contiguous()) {
    AtenTensorHandle handle;
    kernel_wheels::check_shim(reshape(tensor.shim_handle(), size.data(), size.size(), &handle),
                              name);
    const Tensor view(handle);
    const void* address = view.const_data_ptr();
    if (address && address == tensor.const_data_ptr()) return view;
  }
  return call_aten(name, "", tensor, size);
}

// Rounds only once, as torch does when it converts an integer to a narrower float type.
double as_double(const Scalar& value, ScalarType dtype) {
  if (value.isFloatingPoint() || dtype == kDouble || dtype == kComplexDouble) {
    return value.toDouble();
  }
  const int64_t bits = kernel_wheels::ScalarBits::of(value);
  return value.type() == kUInt64 ? static_cast<float>(static_cast<uint64_t>(bits))
                                 : static_cast<float>(bits);
}

bool is_unsigned(ScalarType dtype) {
  return dtype == kByte || dtype == kUInt16 || dtype == kUInt32 || dtype == kUInt64;
}

// torch lets a negative number wrap around in an unsigned type, if its magnitude fits.
bool fits(const Scalar& integer, ScalarType dtype) {
  const uint64_t bits = kernel_wheels::ScalarBits::of(integer);
  const uint64_t largest = ~uint64_t{0} >> (64 - 8 * elementSize(dtype) + !is_unsigned(dtype));
  if (integer.toDouble() >= 0) return bits <= largest;
  return (is_unsigned(dtype) ? -bits : ~bits) <= largest;
}

// The shim fills from a double, which would round a large integer and reject a negative one.
void fill_with_integer(Tensor tensor, const Scalar& value) {
  const ScalarType dtype = tensor.scalar_type();
  TORCH_CHECK(fits(value, dtype), "value cannot be converted to type ", dtype, " without overflow");
  if (value.toDouble() < 0x1p53 && value.toDouble() > (is_unsigned(dtype) ? -1 : -0x1p53)) {
    kernel_wheels::check_shim(aoti_torch_aten_fill__Scalar(tensor.shim_handle(), value.toDouble()),
                              "aten::fill_");
    return;
  }
  for (int64_t dim = 0; dim < tensor.dim(); ++dim) {  // this overload rejects an expanded tensor
    if (tensor.stride(dim) == 0 && tensor.size(dim) > 1) tensor = tensor.narrow(dim, 0, 1);
  }
  call_aten("aten::fill_", "Tensor", tensor, kernel_wheels::as_tensor(value).to(dtype));
}

// Converts a number as torch's `index_put_` does, which lets a narrow float type overflow.
Tensor scalar_to_tensor(ScalarType dtype, const Scalar& value) {
  if (!kernel_wheels::is_narrow_float(dtype)) return full({}, value, dtype);
  return kernel_wheels::as_tensor(value.toDouble()).to(dtype);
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

// Like torch, rejects a negated or conjugated view, so an old CHECK_CUDA keeps it from the kernel.
DeprecatedTypeProperties TensorBase::type() const {
  const bool is_lazy = call_aten<bool>("aten::is_neg", "", as_tensor()) ||
                       (is_complex() && call_aten<bool>("aten::is_conj", "", as_tensor()));
  TORCH_CHECK(!is_lazy, "Tensor::type() does not work on a negated or conjugated view");
  return {scalar_type(), device()};
}

Tensor Tensor::view(IntArrayRef size) const { return view_or_reshape("aten::view", *this, size); }

Tensor Tensor::view(ScalarType dtype) const {
  return call_aten("aten::view", "dtype", *this, dtype);
}

Tensor Tensor::reshape(IntArrayRef size) const {
  return view_or_reshape("aten::reshape", *this, size);
}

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
  for (const auto& index : indices) {
    named += index.kind == Kind::Integer || index.kind == Kind::Range;
  }
  TORCH_CHECK_INDEX(named <= dim(), "too many indices for tensor of dimension ", dim());
  Tensor part = call_aten("aten::alias", "", *this);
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

Tensor Tensor::type_as(const Tensor& other) const {
  return call_aten("aten::type_as", "", *this, other);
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
  Tensor source = value.tensor ? *value.tensor : scalar_to_tensor(scalar_type(), value.number);
  const Tensor part = index(indices);
  if (source.dim() == 0 && part.dim() > 0 && source.is_cpu()) {
    call_aten("aten::fill_", "Tensor", part, source);
    return *this;
  }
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
  const ScalarType dtype = scalar_type();
  if (value.isFloatingPoint() || !isIntegralType(dtype, false)) {
    kernel_wheels::check_shim(aoti_torch_aten_fill__Scalar(shim_handle(), as_double(value, dtype)),
                              "aten::fill_");
  } else {
    fill_with_integer(*this, value);
  }
  return const_cast<Tensor&>(*this);
}

#define KW_DEFINE_ITEM(T, shim_name)                          \
  template <>                                                 \
  T Tensor::item<T>() const {                                 \
    return get(*this, aoti_torch_item_##shim_name, "item()"); \
  }
KW_FOR_EACH_ITEM_TYPE(KW_DEFINE_ITEM)
#undef KW_DEFINE_ITEM

KW_END
