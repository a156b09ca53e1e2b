// at::Tensor, implemented as a reference-counted handle of torch's C shim.
#pragma once

#include <kernel_wheels/array_ref.h>
#include <kernel_wheels/indexing.h>
#include <kernel_wheels/options.h>
#include <torch/headeronly/core/TensorAccessor.h>

#include <atomic>
#include <memory>

KW_BEGIN(at)

using torch::headeronly::DefaultPtrTraits;
#ifdef __CUDACC__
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

class Tensor;

// The methods that only read a tensor's metadata or data pointer.
class TensorBase {
 public:
  TensorBase() = default;
  // Takes ownership. A handle to an undefined tensor gives an undefined TensorBase.
  explicit TensorBase(AtenTensorHandle owned);
  AtenTensorHandle shim_handle() const { return shared().handle; }

  bool defined() const { return shared_ != nullptr; }
  void reset() { shared_.reset(); }
  bool has_storage() const { return defined() && layout() == kStrided; }

  int64_t dim() const;
  int64_t ndimension() const { return dim(); }
  int64_t numel() const;
  IntArrayRef sizes() const;
  IntArrayRef strides() const;
  int64_t size(int64_t dim) const;
  int64_t stride(int64_t dim) const;
  int64_t storage_offset() const;
  bool is_contiguous(MemoryFormat format = MemoryFormat::Contiguous) const;

  ScalarType scalar_type() const {
    return defined() ? dtype_and_device().dtype : ScalarType::Undefined;
  }
  caffe2::TypeMeta dtype() const { return caffe2::TypeMeta::fromScalarType(scalar_type()); }
  int64_t element_size() const { return static_cast<int64_t>(itemsize()); }
  size_t itemsize() const { return elementSize(scalar_type()); }
  size_t nbytes() const { return static_cast<size_t>(numel()) * itemsize(); }
  bool is_floating_point() const { return isFloatingType(scalar_type()); }
  bool is_complex() const { return isComplexType(scalar_type()); }

  Device device() const { return dtype_and_device().device; }
  DeviceIndex get_device() const { return device().index(); }
  bool is_cpu() const { return defined() && device().is_cpu(); }
  bool is_cuda() const { return defined() && device().is_cuda(); }
  bool is_meta() const { return defined() && device().is_meta(); }
  Layout layout() const;
  DeprecatedTypeProperties type() const;
  bool is_same_size(const TensorBase& other) const { return sizes() == other.sizes(); }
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

 private:
  void* typed_data_ptr(ScalarType expected, bool for_writing) const;
  Tensor as_tensor() const;

  template <typename Accessor, typename T, size_t N>
  Accessor make_accessor() const {
    TORCH_CHECK(dim() == N, "TensorAccessor expected ", N, " dims but tensor has ", dim());
    return Accessor(data_ptr<T>(), sizes().data(), strides().data());
  }

  // Cached sizes or strides. Threads that fill the cache at the same time store the same values.
  struct CachedArray {
    std::atomic<uint64_t> generation{0};
    std::atomic<const int64_t*> values;
    std::atomic<size_t> count;
  };
  IntArrayRef read_cached(CachedArray& cache, AOTITorchError (*getter)(AtenTensorHandle, int64_t**),
                          const char* what) const;

  struct DtypeAndDevice {
    ScalarType dtype;
    Device device;
  };
  DtypeAndDevice dtype_and_device() const;

  // The handle and its cached metadata, which kernel launchers read many times per call.
  struct Shared {
    explicit Shared(AtenTensorHandle owned) : handle(owned) {}
    Shared(const Shared&) = delete;
    ~Shared() { aoti_torch_delete_tensor_object(handle); }

    AtenTensorHandle handle;
    mutable std::atomic<uint64_t> type_generation{0};
    mutable std::atomic<uint32_t> packed_type;  // dtype, device type and index: one byte each
    mutable CachedArray sizes, strides;
  };
  const Shared& shared() const {
    TORCH_CHECK(shared_, "an undefined Tensor was used");
    return *shared_;
  }

  std::shared_ptr<Shared> shared_;
};

// A tensor or a number. It borrows the tensor, so use it only as a function parameter.
struct Operand {
  Operand(const Tensor& given) : tensor(&given) {}
  template <typename T, std::enable_if_t<std::is_convertible_v<T, Scalar>, int> = 0>
  Operand(T given) : number(given) {}

  const Tensor* tensor = nullptr;
  Scalar number = 0;
};

// Views, copies, fills and arithmetic. Each runs the ATen operator of the same name.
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

  Tensor view(IntArrayRef size) const;
  Tensor view(ScalarType dtype) const;
  Tensor view_as(const Tensor& other) const { return view(other.sizes()); }
  Tensor reshape(IntArrayRef size) const;
  Tensor flatten(int64_t start_dim = 0, int64_t end_dim = -1) const;
  Tensor transpose(int64_t dim0, int64_t dim1) const;
  Tensor t() const;
  Tensor permute(IntArrayRef dims) const;
  Tensor slice(int64_t dim = 0, std::optional<int64_t> start = std::nullopt,
               std::optional<int64_t> end = std::nullopt, int64_t step = 1) const;
  Tensor narrow(int64_t dim, int64_t start, int64_t length) const;
  Tensor select(int64_t dim, int64_t index) const;
  Tensor operator[](int64_t index) const { return select(0, index); }
  Tensor squeeze() const;
  Tensor squeeze(int64_t dim) const;
  Tensor unsqueeze(int64_t dim) const;
  Tensor expand(IntArrayRef size) const;
  Tensor as_strided(IntArrayRef size, IntArrayRef stride,
                    std::optional<int64_t> storage_offset = std::nullopt) const;
  Tensor expand_as(const Tensor& other) const { return expand(other.sizes()); }
  Tensor detach() const;
  Tensor index(std::initializer_list<indexing::TensorIndex> indices) const;
  std::vector<Tensor> chunk(int64_t chunks, int64_t dim = 0) const;
  std::vector<Tensor> split(int64_t size, int64_t dim = 0) const;
  std::vector<Tensor> unbind(int64_t dim = 0) const;

  Tensor contiguous(MemoryFormat format = MemoryFormat::Contiguous) const;
  Tensor clone(std::optional<MemoryFormat> format = std::nullopt) const;
  Tensor to(const TensorOptions& options, bool non_blocking = false, bool copy = false) const;
  Tensor to(Device device, ScalarType dtype, bool non_blocking = false, bool copy = false) const {
    return to(TensorOptions(dtype).device(device), non_blocking, copy);
  }
  Tensor toType(ScalarType dtype) const { return to(dtype); }
  Tensor type_as(const Tensor& other) const;
  Tensor flip(IntArrayRef dims) const;
  Tensor repeat(IntArrayRef repeats) const;
  Tensor index_select(int64_t dim, const Tensor& index) const;
  Tensor cpu() const { return to(kCPU); }
  Tensor cuda() const { return to(kCUDA); }

  Tensor add(const Operand& other) const;
  Tensor sub(const Operand& other) const;
  Tensor mul(const Operand& other) const;
  Tensor div(const Operand& other) const;
  Tensor& add_(const Operand& other) const;
  Tensor& sub_(const Operand& other) const;
  Tensor& mul_(const Operand& other) const;
  Tensor& div_(const Operand& other) const;
  Tensor& operator+=(const Operand& other) { return add_(other); }
  Tensor& operator-=(const Operand& other) { return sub_(other); }
  Tensor& operator*=(const Operand& other) { return mul_(other); }
  Tensor& operator/=(const Operand& other) { return div_(other); }
  Tensor operator-() const { return neg(); }
  Tensor neg() const;
  Tensor abs() const;
  Tensor sqrt() const;
  Tensor exp() const;
  Tensor log() const;
  Tensor matmul(const Tensor& other) const;
  Tensor mm(const Tensor& other) const;
  Tensor bmm(const Tensor& other) const;
  Tensor max() const;
  Tensor min() const;
  Tensor any() const;
  Tensor all() const;
  Tensor cumsum(int64_t dim, std::optional<ScalarType> dtype = std::nullopt) const;
  Tensor mean(std::optional<ScalarType> dtype = std::nullopt) const;
  Tensor mean(IntArrayRef dims, bool keepdim = false,
              std::optional<ScalarType> dtype = std::nullopt) const;
  Tensor sum(std::optional<ScalarType> dtype = std::nullopt) const;
  Tensor sum(IntArrayRef dims, bool keepdim = false,
             std::optional<ScalarType> dtype = std::nullopt) const;

  Tensor& copy_(const Tensor& source, bool non_blocking = false) const;
  Tensor& zero_() const;
  Tensor& fill_(const Scalar& value) const;
  const Tensor& resize_(IntArrayRef size) const;
  Tensor& index_put_(std::initializer_list<indexing::TensorIndex> indices, const Operand& value);

  Tensor new_empty(IntArrayRef size, const TensorOptions& options = {}) const;
  Tensor new_zeros(IntArrayRef size, const TensorOptions& options = {}) const;
  Tensor new_ones(IntArrayRef size, const TensorOptions& options = {}) const;
  Tensor new_full(IntArrayRef size, const Scalar& value, const TensorOptions& options = {}) const;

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

using TensorList = ArrayRef<Tensor>;

inline std::optional<Device> device_of(const Tensor& tensor) {
  return tensor.defined() ? std::optional<Device>(tensor.device()) : std::nullopt;
}
inline std::optional<Device> device_of(const std::optional<Tensor>& tensor) {
  return tensor ? device_of(*tensor) : std::nullopt;
}

KW_END
