// The factories that have a shortcut, and tensors over memory that the fork owns.
#include <kernel_wheels/shapes.h>

#include <algorithm>

#include "../python/api.h"
#include "shortcuts.h"

namespace kernel_wheels {

std::optional<c10::MemoryFormat> memory_format_of(const at::TensorOptions& options,
                                                  std::optional<c10::MemoryFormat> format) {
  TORCH_CHECK(!options.requires_grad(), "at:: factories cannot set requires_grad; use torch::");
  TORCH_CHECK(!format || !options.memory_format_opt(),
              "memory_format is set both in TensorOptions and as an argument");
  return format ? format : options.memory_format_opt();
}

at::Tensor with_requires_grad(at::Tensor tensor, const at::TensorOptions& options) {
  if (options.requires_grad()) tensor.set_requires_grad(true);
  return tensor;
}

static void write_contiguous_strides(c10::IntArrayRef sizes, int64_t* strides) {
  // Unsigned, so that huge sizes wrap around here and torch reports the error.
  uint64_t step = 1;
  for (size_t dim = sizes.size(); dim-- > 0;) {
    strides[dim] = static_cast<int64_t>(step);
    step *= static_cast<uint64_t>(std::max<int64_t>(sizes[dim], 1));
  }
}

namespace shortcuts {
namespace {

// How many bits of an integer the dtype represents exactly, or 0 if torch's arange rejects it.
int exact_digits_in_arange(ScalarType dtype) {
  for (ScalarType integral : {kByte, kChar, kShort, kInt, kLong}) {
    if (dtype == integral) return 64;
  }
  return dtype == kDouble     ? 53
         : dtype == kFloat    ? 24
         : dtype == kHalf     ? 11
         : dtype == kBFloat16 ? 8
                              : 0;
}

}  // namespace

// Launchers allocate on every call, and this skips the operator lookup by name.
Result empty_memory_format(IntArrayRef size, KW_SCATTERED_OPTIONS,
                           std::optional<MemoryFormat> format) {
  const bool fits_shim = dtype && layout.value_or(kStrided) == kStrided && !pinned && !format;
  const Device where = device.value_or(kCPU);
  if (!fits_shim || !where.is_cpu()) {  // on the CPU, the shim is the faster way
    Result made = unboxed_empty(size, dtype, layout, device, pinned, format);
    if (made || !fits_shim) return made;
  }
  SmallArray<int64_t> strides(size.size());
  write_contiguous_strides(size, strides.get());
  AtenTensorHandle handle;
  check_shim(aoti_torch_empty_strided(static_cast<int64_t>(size.size()), size.data(), strides.get(),
                                      static_cast<int32_t>(*dtype),
                                      static_cast<int32_t>(where.type()), where.index(), &handle),
             "aten::empty");
  return Tensor(handle);
}

Result full(IntArrayRef size, const Scalar& value, KW_SCATTERED_OPTIONS) {
  if (value.isComplex()) return {};
  if (!dtype && !value.isFloatingPoint()) dtype = value.isBoolean() ? kBool : kLong;
  return empty(size, dtype, layout, device, pinned, nullopt).fill_(value);
}

Result full_like(const Tensor& self, const Scalar& value, KW_SCATTERED_OPTIONS,
                 std::optional<MemoryFormat> format) {
  return at::empty_like(self, dtype, layout, device, pinned, format).fill_(value);
}

Result new_full(const Tensor& self, IntArrayRef size, const Scalar& value, KW_SCATTERED_OPTIONS) {
  return self.new_empty(size, dtype, layout, device, pinned).fill_(value);
}

Result arange_start(const Scalar& first, const Scalar& last, KW_SCATTERED_OPTIONS) {
  if (first.type() != kLong || last.type() != kLong) return {};
  if (layout.value_or(kStrided) != kStrided || pinned.value_or(false)) return {};
  const int64_t start = first.toLong(), end = last.toLong();
  const int digits = exact_digits_in_arange(dtype.value_or(kLong));
  const bool is_exact =
      digits == 64 || (start >= -(int64_t{1} << digits) && end <= (int64_t{1} << digits) + 1);
  if (!digits || !is_exact || start > end) return {};
  // Computed on the device, because a CUDA graph cannot capture a copy from the host.
  const Tensor steps = ones({end - start}, kLong, layout, device, pinned);
  steps.slice(0, 0, 1).fill_(start);
  return steps.cumsum(0).to(dtype.value_or(kLong));
}

}  // namespace shortcuts

namespace {

// DLPack's DLManagedTensor, for one dimension of bytes. It is the only public way to give torch
// 2.10 memory with a deleter.
struct ManagedBytes {
  void* data;
  int32_t device_type, device_index;
  int32_t dimensions = 1;
  uint8_t type_code = 1, bits = 8;  // unsigned
  uint16_t lanes = 1;
  int64_t* shape = &count;
  int64_t* strides = nullptr;
  uint64_t byte_offset = 0;
  void* context = nullptr;
  void (*release)(ManagedBytes*) = [](ManagedBytes* self) {
    const std::unique_ptr<ManagedBytes> owned(self);
    if (owned->deleter) owned->deleter(owned->data);
  };

  int64_t count = 0;
  std::function<void(void*)> deleter = {};
};

int32_t dlpack_code(c10::Device device) {
#ifdef KERNEL_WHEELS_BACKEND_ROCM
  if (device.is_cuda()) return 10;
#endif
  TORCH_CHECK_NOT_IMPLEMENTED(device.is_cpu() || device.is_cuda(),
                              "the bridge has no from_blob with a deleter on ", device);
  return device.is_cpu() ? 1 : 2;
}

}  // namespace
}  // namespace kernel_wheels

c10::DimVector c10::contiguous_strides(IntArrayRef sizes) {
  DimVector strides(sizes.size());
  kernel_wheels::write_contiguous_strides(sizes, strides.data());
  return strides;
}

KW_BEGIN(at)

Tensor from_blob(void* data, IntArrayRef size, const TensorOptions& options) {
  return from_blob(data, size, contiguous_strides(size), options);
}

Tensor from_blob(void* data, IntArrayRef size, IntArrayRef stride, const TensorOptions& options) {
  TORCH_CHECK(size.size() == stride.size(), "from_blob got ", size.size(), " sizes and ",
              stride.size(), " strides");
  // Given null, the shim would allocate instead of borrowing.
  TORCH_CHECK(data || std::count(size.begin(), size.end(), 0), "from_blob got a null pointer");
  AtenTensorHandle handle;
  KW_SHIM(aoti_torch_create_tensor_from_blob, data, static_cast<int64_t>(size.size()), size.data(),
          stride.data(), 0, static_cast<int32_t>(options.dtype().toScalarType()),
          static_cast<int32_t>(options.device().type()), options.device().index(), &handle);
  return Tensor(handle);
}

Tensor from_blob(void* data, IntArrayRef size, const std::function<void(void*)>& deleter,
                 const TensorOptions& options) {
  return from_blob(data, size, contiguous_strides(size), deleter, options);
}

Tensor from_blob(void* data, IntArrayRef size, IntArrayRef stride,
                 const std::function<void(void*)>& deleter, const TensorOptions& options) {
  const Tensor borrowed = from_blob(data, size, stride, options);
  const Device device = borrowed.device();
  auto* bytes = new kernel_wheels::ManagedBytes{data, kernel_wheels::dlpack_code(device),
                                                std::max<int32_t>(device.index(), 0)};
  KW_SHIM(aoti_torch_get_storage_size, borrowed.shim_handle(), &bytes->count);
  const Tensor owner = kernel_wheels::call_in_python<Tensor>(
      "from_blob", reinterpret_cast<intptr_t>(bytes), borrowed);
  bytes->deleter = deleter;  // only now, since the caller keeps the memory if this function fails
  return owner;
}

KW_END
