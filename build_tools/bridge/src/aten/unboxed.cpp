// The views and allocations that launchers make on every call. The stable dispatcher looks each up
// by name and boxes its arguments, which doubles its cost. So on a tested release of torch, these
// call the C++ function that a pybind build would. Its mangled name vouches for its signature.
#include <algorithm>

#include "../python/hooks.h"
#include "shortcuts.h"
#include "tensor_state.h"

namespace kernel_wheels::shortcuts {
namespace {

// torch's at::Tensor and c10::SymInt. The destructors make the compiler pass them as it does those.
struct TorchTensor {
  ~TorchTensor() {}
  void* impl;
};
struct TorchSymInt {
  ~TorchSymInt() {}
  int64_t value;
};
struct TorchSymInts {
  const int64_t* values;
  size_t count;
};

TorchSymInts sym_ints(IntArrayRef values) { return {values.data(), values.size()}; }
std::optional<TorchSymInt> sym_int(std::optional<int64_t> value) {
  return value ? std::optional<TorchSymInt>({*value}) : std::nullopt;
}

// A SymInt uses the lowest quarter of its range for pointers.
bool can_pass(TorchSymInt number) { return number.value >= -(int64_t{1} << 62); }
bool can_pass(const std::optional<TorchSymInt>& number) { return !number || can_pass(*number); }
bool can_pass(TorchSymInts list) {
  return std::all_of(list.values, list.values + list.count,
                     [](int64_t value) { return can_pass(TorchSymInt{value}); });
}
bool can_pass(const Tensor& tensor) { return tensor.defined(); }
template <typename T>
bool can_pass(const T&) {
  return true;
}

// A handle is the address of torch's at::Tensor. The other types are laid out as torch's are.
AtenTensorHandle passed(const Tensor& tensor) { return tensor.shim_handle(); }
template <typename T>
T passed(const T& value) {
  return value;
}

class Unboxed {
 public:
  constexpr Unboxed(const char* name, const char* symbol) : name_(name), symbol_(symbol) {}

  template <typename... A>
  Result operator()(const A&... arguments) {
    const auto function = reinterpret_cast<TorchTensor (*)(decltype(passed(arguments))...)>(find());
    if (!function || !(can_pass(arguments) && ...)) return {};
    try {
      return adopt(function(passed(arguments)...).impl);
    } catch (const std::exception& error) {
      const std::string_view text = error.what();
      fail_in_torch(name_, text.substr(0, text.find("\nException raised from ")));
    }
  }

 private:
  void* find() {
    void* address = address_.load(std::memory_order_relaxed);
    if (!address && hooks && hooks->is_tested_release()) {
      address_ = address = hooks->find_in_torch(symbol_);
    }
    return address;
  }

  static Tensor adopt(void* impl) {
    if (impl == *reinterpret_cast<void**>(undefined_handle())) return {};  // a mode returned None
    auto* state = new TensorState;
    state->impl = impl;
    state->handle.store(reinterpret_cast<AtenTensorHandle>(&state->impl),
                        std::memory_order_relaxed);
    return TensorState::into_tensor(state);
  }

  const char *name_, *symbol_;
  std::atomic<void*> address_{nullptr};
};

// torch takes the GIL whenever a tensor's count of references passes two, as it does more than once
// in making a view. So a view of a lent tensor is made with a second reference, as pybind has one.
class SecondReference {
 public:
  explicit SecondReference(const Tensor& tensor) {
    if (!tensor.defined() || !TensorState::of(tensor).is_lent) return;
    impl_ = *reinterpret_cast<void**>(undefined_handle());
    aoti_torch_assign_tensors(tensor.shim_handle(), handle());
  }
  SecondReference(const SecondReference&) = delete;
  ~SecondReference() {
    if (impl_) aoti_torch_assign_tensors(undefined_handle(), handle());
  }

 private:
  AtenTensorHandle handle() { return reinterpret_cast<AtenTensorHandle>(&impl_); }

  void* impl_ = nullptr;
};

}  // namespace

// `mangled` is what follows `at::_ops::` in the symbol.
#define KW_RETURN_UNBOXED(name, mangled, ...)                \
  static Unboxed call("aten::" name, "_ZN2at4_ops" mangled); \
  return call(__VA_ARGS__)
#define KW_RETURN_VIEW(...)         \
  const SecondReference held(self); \
  KW_RETURN_UNBOXED(__VA_ARGS__)

Result view(const Tensor& self, IntArrayRef size) {
  KW_RETURN_VIEW("view", "4view4callERKNS_6TensorEN3c108ArrayRefINS5_6SymIntEEE", self,
                 sym_ints(size));
}

Result view_dtype(const Tensor& self, ScalarType dtype) {
  KW_RETURN_VIEW("view", "10view_dtype4callERKNS_6TensorEN3c1010ScalarTypeE", self, dtype);
}

Result reshape(const Tensor& self, IntArrayRef size) {
  KW_RETURN_VIEW("reshape", "7reshape4callERKNS_6TensorEN3c108ArrayRefINS5_6SymIntEEE", self,
                 sym_ints(size));
}

Result expand(const Tensor& self, IntArrayRef size, bool implicit) {
  KW_RETURN_VIEW("expand", "6expand4callERKNS_6TensorEN3c108ArrayRefINS5_6SymIntEEEb", self,
                 sym_ints(size), implicit);
}

Result permute(const Tensor& self, IntArrayRef dims) {
  KW_RETURN_VIEW("permute", "7permute4callERKNS_6TensorEN3c108ArrayRefIlEE", self, dims);
}

Result t(const Tensor& self) { KW_RETURN_VIEW("t", "1t4callERKNS_6TensorE", self); }

Result transpose_int(const Tensor& self, int64_t first, int64_t second) {
  KW_RETURN_VIEW("transpose", "13transpose_int4callERKNS_6TensorEll", self, first, second);
}

Result squeeze_dim(const Tensor& self, int64_t dim) {
  KW_RETURN_VIEW("squeeze", "11squeeze_dim4callERKNS_6TensorEl", self, dim);
}

Result unsqueeze(const Tensor& self, int64_t dim) {
  KW_RETURN_VIEW("unsqueeze", "9unsqueeze4callERKNS_6TensorEl", self, dim);
}

Result select_int(const Tensor& self, int64_t dim, int64_t index) {
  KW_RETURN_VIEW("select", "10select_int4callERKNS_6TensorElN3c106SymIntE", self, dim,
                 TorchSymInt{index});
}

Result narrow(const Tensor& self, int64_t dim, int64_t start, int64_t length) {
  KW_RETURN_VIEW("narrow", "6narrow4callERKNS_6TensorElN3c106SymIntES6_", self, dim,
                 TorchSymInt{start}, TorchSymInt{length});
}

Result slice_Tensor(const Tensor& self, int64_t dim, std::optional<int64_t> start,
                    std::optional<int64_t> end, int64_t step) {
  KW_RETURN_VIEW("slice", "12slice_Tensor4callERKNS_6TensorElSt8optionalIN3c106SymIntEES8_S7_",
                 self, dim, sym_int(start), sym_int(end), TorchSymInt{step});
}

Result clone(const Tensor& self, Format format) {
  KW_RETURN_UNBOXED("clone", "5clone4callERKNS_6TensorESt8optionalIN3c1012MemoryFormatEE", self,
                    format);
}

Result contiguous(const Tensor& self, MemoryFormat format) {
  KW_RETURN_UNBOXED("contiguous", "10contiguous4callERKNS_6TensorEN3c1012MemoryFormatE", self,
                    format);
}

Result to_dtype(const Tensor& self, ScalarType dtype, bool non_blocking, bool copy, Format format) {
  KW_RETURN_UNBOXED("to",
                    "8to_dtype4callERKNS_6TensorEN3c1010ScalarTypeEbbSt8optionalINS5_12MemoryForm"
                    "atEE",
                    self, dtype, non_blocking, copy, format);
}

Result empty_like(const Tensor& self, KW_SCATTERED_OPTIONS, Format format) {
  KW_RETURN_UNBOXED("empty_like",
                    "10empty_like4callERKNS_6TensorESt8optionalIN3c1010ScalarTypeEES5_INS6_6Layou"
                    "tEES5_INS6_6DeviceEES5_IbES5_INS6_12MemoryFormatEE",
                    self, dtype, layout, device, pinned, format);
}

Result zeros_like(const Tensor& self, KW_SCATTERED_OPTIONS, Format format) {
  KW_RETURN_UNBOXED("zeros_like",
                    "10zeros_like4callERKNS_6TensorESt8optionalIN3c1010ScalarTypeEES5_INS6_6Layou"
                    "tEES5_INS6_6DeviceEES5_IbES5_INS6_12MemoryFormatEE",
                    self, dtype, layout, device, pinned, format);
}

Result new_empty(const Tensor& self, IntArrayRef size, KW_SCATTERED_OPTIONS) {
  KW_RETURN_UNBOXED("new_empty",
                    "9new_empty4callERKNS_6TensorEN3c108ArrayRefINS5_6SymIntEEESt8optionalINS5_10"
                    "ScalarTypeEES9_INS5_6LayoutEES9_INS5_6DeviceEES9_IbE",
                    self, sym_ints(size), dtype, layout, device, pinned);
}

Result new_zeros(const Tensor& self, IntArrayRef size, KW_SCATTERED_OPTIONS) {
  KW_RETURN_UNBOXED("new_zeros",
                    "9new_zeros4callERKNS_6TensorEN3c108ArrayRefINS5_6SymIntEEESt8optionalINS5_10"
                    "ScalarTypeEES9_INS5_6LayoutEES9_INS5_6DeviceEES9_IbE",
                    self, sym_ints(size), dtype, layout, device, pinned);
}

Result zeros(IntArrayRef size, KW_SCATTERED_OPTIONS) {
  KW_RETURN_UNBOXED("zeros",
                    "5zeros4callEN3c108ArrayRefINS2_6SymIntEEESt8optionalINS2_10ScalarTypeEES6_IN"
                    "S2_6LayoutEES6_INS2_6DeviceEES6_IbE",
                    sym_ints(size), dtype, layout, device, pinned);
}

Result unboxed_empty(IntArrayRef size, KW_SCATTERED_OPTIONS, Format format) {
  KW_RETURN_UNBOXED("empty",
                    "19empty_memory_format4callEN3c108ArrayRefINS2_6SymIntEEESt8optionalINS2_10Scal"
                    "arTypeEES6_INS2_6LayoutEES6_INS2_6DeviceEES6_IbES6_INS2_12MemoryFormatEE",
                    sym_ints(size), dtype, layout, device, pinned, format);
}

#undef KW_RETURN_VIEW
#undef KW_RETURN_UNBOXED

}  // namespace kernel_wheels::shortcuts
