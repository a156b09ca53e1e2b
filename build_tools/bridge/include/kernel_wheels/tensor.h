// at::Tensor, implemented as a reference-counted handle of torch's C shim.
#pragma once

#include <kernel_wheels/generator.h>
#include <kernel_wheels/list.h>
#include <kernel_wheels/scalar.h>
#include <torch/headeronly/core/TensorAccessor.h>

#include <array>
#include <atomic>
#include <memory>
#include <tuple>
#include <utility>

namespace kernel_wheels {
struct TensorState;
}

KW_BEGIN(c10)
// The result of `Tensor::storage()`. The shim tells only its size.
class Storage {
 public:
  explicit Storage(size_t bytes) : bytes_(bytes) {}
  size_t nbytes() const { return bytes_; }

 private:
  size_t bytes_;
};
KW_END

KW_BEGIN(at)

using torch::headeronly::DefaultPtrTraits;
#if defined(__CUDACC__) || defined(__HIPCC__)
using torch::headeronly::RestrictPtrTraits;
#endif

template <typename T, size_t N>
using TensorAccessor = torch::headeronly::HeaderOnlyTensorAccessor<T, N>;
template <typename T, size_t N, template <typename> class Traits = DefaultPtrTraits>
using PackedTensorAccessor32 =
    torch::headeronly::HeaderOnlyGenericPackedTensorAccessor<T, N, Traits, int32_t>;
template <typename T, size_t N, template <typename> class Traits = DefaultPtrTraits>
using PackedTensorAccessor64 =
    torch::headeronly::HeaderOnlyGenericPackedTensorAccessor<T, N, Traits, int64_t>;

template <typename T, size_t N, template <typename> class Traits = DefaultPtrTraits,
          typename Index = int64_t>
using GenericPackedTensorAccessor =
    torch::headeronly::HeaderOnlyGenericPackedTensorAccessor<T, N, Traits, Index>;
template <typename T, size_t N, template <typename> class Traits = DefaultPtrTraits,
          typename Index = int64_t>
using PackedTensorAccessor = GenericPackedTensorAccessor<T, N, Traits, Index>;

// The result of the deprecated `Tensor::type()`.
class DeprecatedTypeProperties {
 public:
  DeprecatedTypeProperties(ScalarType type, Device device) : type_(type), device_(device) {}
  ScalarType scalarType() const { return type_; }
  bool is_cuda() const { return device_.is_cuda(); }

 private:
  ScalarType type_;
  Device device_;
};

using TensorList = ArrayRef<Tensor>;
using ITensorListRef = TensorList;

namespace indexing {
struct TensorIndex;
}
namespace Reduction {
enum Reduction { None, Mean, Sum };
}

// The methods that only read a tensor's metadata or data pointer.
class TensorBase {
 public:
  TensorBase() = default;
  // Takes ownership. A handle to an undefined tensor gives an undefined TensorBase.
  explicit TensorBase(AtenTensorHandle owned);
  TensorBase(const TensorBase& other);
  TensorBase(TensorBase&& other) noexcept : state_(std::exchange(other.state_, nullptr)) {}
  TensorBase& operator=(const TensorBase& other) { return *this = TensorBase(other); }
  TensorBase& operator=(TensorBase&& other) noexcept;
  ~TensorBase() {
    if (state_) reset();
  }
  AtenTensorHandle shim_handle() const;

  bool defined() const { return state_ != nullptr; }
  void reset() noexcept;
  bool has_storage() const { return defined() && layout() == kStrided; }

  int64_t dim() const;
  int64_t ndimension() const { return dim(); }
  int64_t numel() const;
  IntArrayRef sizes() const;
  IntArrayRef strides() const;
  int64_t size(int64_t dim) const;
  int64_t stride(int64_t dim) const;
  int64_t storage_offset() const;
  c10::Storage storage() const;
  SymIntArrayRef sym_sizes() const { return fromIntArrayRefSlow(sizes()); }
  SymIntArrayRef sym_strides() const { return fromIntArrayRefSlow(strides()); }
  SymInt sym_size(int64_t dim) const;
  SymInt sym_stride(int64_t dim) const;
  SymInt sym_numel() const;
  bool is_non_overlapping_and_dense() const;
  bool is_contiguous(MemoryFormat format = MemoryFormat::Contiguous) const;

  ScalarType scalar_type() const;
  caffe2::TypeMeta dtype() const { return caffe2::TypeMeta::fromScalarType(scalar_type()); }
  int64_t element_size() const { return static_cast<int64_t>(itemsize()); }
  size_t itemsize() const { return elementSize(scalar_type()); }
  size_t nbytes() const { return static_cast<size_t>(numel()) * itemsize(); }
  bool is_floating_point() const { return isFloatingType(scalar_type()); }
  bool is_complex() const { return isComplexType(scalar_type()); }
  bool is_neg() const;
  bool is_conj() const;
  bool requires_grad() const;

  Device device() const;
  DeviceIndex get_device() const { return device().index(); }
  bool is_cpu() const { return defined() && device().is_cpu(); }
  bool is_cuda() const { return defined() && device().is_cuda(); }
  bool is_meta() const { return defined() && device().is_meta(); }
  Layout layout() const;
  DeprecatedTypeProperties type() const;
  bool is_sparse() const { return layout() == kSparse; }
  TensorOptions options() const {
    return TensorOptions(scalar_type()).device(device()).layout(layout());
  }

  void* data_ptr() const;
  void* mutable_data_ptr() const { return data_ptr(); }
  const void* const_data_ptr() const;

  // Forks specialise this for element types of their own.
  template <typename T>
  T* data_ptr() const {
    return static_cast<T*>(
        typed_data_ptr(CppTypeToScalarType<std::remove_const_t<T>>::value, true));
  }
  template <typename T>
  T* data() const {
    return data_ptr<T>();
  }
  template <typename T>
  T* mutable_data_ptr() const {
    return data_ptr<T>();
  }
  template <typename T>
  const T* const_data_ptr() const {
    return static_cast<T*>(
        typed_data_ptr(CppTypeToScalarType<std::remove_const_t<T>>::value, false));
  }

  template <typename T, size_t N>
  TensorAccessor<T, N> accessor() const& {
    return make_accessor<TensorAccessor<T, N>, T, N>();
  }
  // An accessor borrows the sizes, so it must not outlive its tensor.
  template <typename T, size_t N>
  TensorAccessor<T, N> accessor() && = delete;

  template <typename T, size_t N, template <typename> class Traits = DefaultPtrTraits>
  PackedTensorAccessor32<T, N, Traits> packed_accessor32() const {
    TORCH_CHECK(numel() <= std::numeric_limits<int32_t>::max(),
                "numel needs to be smaller than int32_t max; otherwise, please use "
                "packed_accessor64");
    return make_accessor<PackedTensorAccessor32<T, N, Traits>, T, N>();
  }
  template <typename T, size_t N, template <typename> class Traits = DefaultPtrTraits>
  PackedTensorAccessor64<T, N, Traits> packed_accessor64() const {
    return make_accessor<PackedTensorAccessor64<T, N, Traits>, T, N>();
  }
  template <typename T, size_t N, template <typename> class Traits = DefaultPtrTraits,
            typename Index = int64_t>
  GenericPackedTensorAccessor<T, N, Traits, Index> generic_packed_accessor() const {
    return make_accessor<GenericPackedTensorAccessor<T, N, Traits, Index>, T, N>();
  }
  template <typename T, size_t N, template <typename> class Traits = DefaultPtrTraits,
            typename Index = int64_t>
  PackedTensorAccessor<T, N, Traits, Index> packed_accessor() const {
    return generic_packed_accessor<T, N, Traits, Index>();
  }

 private:
  void* typed_data_ptr(ScalarType expected, bool for_writing) const;
  Tensor as_tensor() const;

  template <typename Accessor, typename T, size_t N>
  Accessor make_accessor() const {
    TORCH_CHECK(dim() == N, "TensorAccessor expected ", N, " dims but tensor has ", dim());
    return Accessor(data_ptr<T>(), sizes().data(), strides().data());
  }

  friend struct kernel_wheels::TensorState;
  kernel_wheels::TensorState* state_ = nullptr;
};

// Its generated methods each run the ATen operator of the same name.
class Tensor : public TensorBase {
 public:
  using TensorBase::TensorBase;
  Tensor() = default;
  Tensor(const Tensor&) = default;
  Tensor(Tensor&&) = default;
  // As in ATen, assigning to a variable rebinds it and assigning to a temporary such as `t[0]`
  // writes its elements.
  Tensor& operator=(const Tensor&) & = default;
  Tensor& operator=(Tensor&&) & = default;
  Tensor& operator=(const Tensor& source) && { return copy_(source); }
  Tensor& operator=(Tensor&& source) && { return copy_(source); }
  Tensor& operator=(const Scalar& value) && { return fill_(value); }

#include <kernel_wheels/generated/methods.inc>

  // torch writes the rest by hand too.
  Tensor contiguous(MemoryFormat format = MemoryFormat::Contiguous) const;
  Tensor conj() const;
  Tensor to(caffe2::TypeMeta type, bool non_blocking = false, bool copy = false) const {
    return to(type.toScalarType(), non_blocking, copy);
  }
  Tensor to(Device device, caffe2::TypeMeta type, bool non_blocking = false,
            bool copy = false) const {
    return to(device, type.toScalarType(), non_blocking, copy);
  }
  Tensor toType(ScalarType dtype) const { return to(dtype); }
  Tensor cpu() const { return to(kCPU); }
  Tensor cuda() const { return to(kCUDA); }
  Tensor var(int dim) const { return var(IntArrayRef{dim}); }
  Tensor std(int dim) const { return std(IntArrayRef{dim}); }
  const Tensor& set_requires_grad(bool required) const;
  const Tensor& requires_grad_(bool required = true) const { return set_requires_grad(required); }

  Tensor operator[](int64_t index) const { return select(0, index); }
  Tensor operator[](const Tensor& index) const;
  Tensor index(ArrayRef<indexing::TensorIndex> indices) const;
  Tensor index(std::initializer_list<indexing::TensorIndex> indices) const;
  Tensor& index_put_(ArrayRef<indexing::TensorIndex> indices, const Tensor& value);
  Tensor& index_put_(ArrayRef<indexing::TensorIndex> indices, const Scalar& value);
  Tensor& index_put_(std::initializer_list<indexing::TensorIndex> indices, const Tensor& value);
  Tensor& index_put_(std::initializer_list<indexing::TensorIndex> indices, const Scalar& value);

  Tensor operator-() const { return neg(); }
  Tensor operator~() const { return bitwise_not(); }
#define KW_IN_PLACE(op, method)                                      \
  Tensor& operator op(const Tensor& other) { return method(other); } \
  Tensor& operator op(const Scalar& other) { return method(other); }
  KW_IN_PLACE(+=, add_)
  KW_IN_PLACE(-=, sub_)
  KW_IN_PLACE(*=, mul_)
  KW_IN_PLACE(/=, div_)
#undef KW_IN_PLACE
  Tensor& operator&=(const Tensor& other) { return bitwise_and_(other); }
  Tensor& operator|=(const Tensor& other) { return bitwise_or_(other); }
  Tensor& operator^=(const Tensor& other) { return bitwise_xor_(other); }

  template <typename T>
  T item() const {
    static_assert(kernel_wheels::always_false<T>, "the bridge has no Tensor::item<T>() for this T");
  }
};

// clang-format off
#define KW_FOR_EACH_ITEM_TYPE(_)                                                        \
  _(bool, bool) _(uint8_t, uint8) _(int8_t, int8) _(int16_t, int16) _(int32_t, int32)   \
  _(int64_t, int64) _(Half, float16) _(BFloat16, bfloat16) _(float, float32) _(double, float64)
// clang-format on
#define KW_DECLARE_ITEM(T, _) \
  template <>                 \
  T Tensor::item<T>() const;
KW_FOR_EACH_ITEM_TYPE(KW_DECLARE_ITEM)
#undef KW_DECLARE_ITEM

std::ostream& operator<<(std::ostream& out, const Tensor& tensor);

inline std::optional<Device> device_of(const Tensor& tensor) {
  return tensor.defined() ? std::optional<Device>(tensor.device()) : std::nullopt;
}
inline std::optional<Device> device_of(const std::optional<Tensor>& tensor) {
  return tensor ? device_of(*tensor) : std::nullopt;
}

KW_END
