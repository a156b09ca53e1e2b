// Faster ways to run the operators that launchers call most, and ways to run those with a Scalar
// that need no Python. Each takes its schema's arguments, and declines by returning nothing or
// false. _toolchains/aten.json lists them.
#pragma once

#include "call.h"

#define KW_SCATTERED_OPTIONS                                               \
  std::optional<c10::ScalarType> dtype, std::optional<c10::Layout> layout, \
      std::optional<c10::Device> device, std::optional<bool> pinned

namespace kernel_wheels {

// The low 64 bits of an integer Scalar, even if it is too large for `toLong`.
struct ScalarBits {
  static int64_t of(const c10::Scalar& number) { return number.integer_; }
};

inline bool is_narrow_float(c10::ScalarType dtype) {
  return c10::isFloatingType(dtype) && c10::elementSize(dtype) < 4;
}

// Returns a 0-dim CPU tensor of a real number.
at::Tensor as_tensor(const c10::Scalar& number);

namespace shortcuts {

using namespace at;
using Result = std::optional<Tensor>;

// These call torch's own C++ function, and decline on a release that was not tested.
using Format = std::optional<MemoryFormat>;
Result view(const Tensor& self, IntArrayRef size);
Result view_dtype(const Tensor& self, ScalarType dtype);
Result reshape(const Tensor& self, IntArrayRef size);
Result expand(const Tensor& self, IntArrayRef size, bool implicit);
Result permute(const Tensor& self, IntArrayRef dims);
Result t(const Tensor& self);
Result transpose_int(const Tensor& self, int64_t first, int64_t second);
Result squeeze_dim(const Tensor& self, int64_t dim);
Result unsqueeze(const Tensor& self, int64_t dim);
Result select_int(const Tensor& self, int64_t dim, int64_t index);
Result narrow(const Tensor& self, int64_t dim, int64_t start, int64_t length);
Result slice_Tensor(const Tensor& self, int64_t dim, std::optional<int64_t> start,
                    std::optional<int64_t> end, int64_t step);
Result clone(const Tensor& self, Format format);
Result contiguous(const Tensor& self, MemoryFormat format);
Result to_dtype(const Tensor& self, ScalarType dtype, bool non_blocking, bool copy, Format format);
Result empty_like(const Tensor& self, KW_SCATTERED_OPTIONS, Format format);
Result zeros_like(const Tensor& self, KW_SCATTERED_OPTIONS, Format format);
Result new_empty(const Tensor& self, IntArrayRef size, KW_SCATTERED_OPTIONS);
Result new_zeros(const Tensor& self, IntArrayRef size, KW_SCATTERED_OPTIONS);
Result zeros(IntArrayRef size, KW_SCATTERED_OPTIONS);
Result unboxed_empty(IntArrayRef size, KW_SCATTERED_OPTIONS, Format format);

bool copy_(const Tensor& self, const Tensor& source, bool non_blocking);
bool zero_(const Tensor& self);
bool fill__Scalar(const Tensor& self, const Scalar& value);
std::optional<Scalar> item(const Tensor& self);

Result empty_memory_format(IntArrayRef size, KW_SCATTERED_OPTIONS, std::optional<MemoryFormat>);
Result full(IntArrayRef size, const Scalar& value, KW_SCATTERED_OPTIONS);
Result full_like(const Tensor& self, const Scalar& value, KW_SCATTERED_OPTIONS,
                 std::optional<MemoryFormat> format);
Result new_full(const Tensor& self, IntArrayRef size, const Scalar& value, KW_SCATTERED_OPTIONS);
Result arange_start(const Scalar& start, const Scalar& end, KW_SCATTERED_OPTIONS);
inline Result arange(const Scalar& end, KW_SCATTERED_OPTIONS) {
  return arange_start(0, end, dtype, layout, device, pinned);
}

// A tensor, which it borrows, or a number.
struct Operand {
  Operand(const Tensor& given) : tensor(&given) {}
  Operand(const Scalar& given) : number(given) {}

  const Tensor* tensor = nullptr;
  Scalar number;
};

Result add_Tensor(const Tensor& self, const Operand& other, const Scalar& alpha);
Result sub_Tensor(const Tensor& self, const Operand& other, const Scalar& alpha);
bool add__Tensor(const Tensor& self, const Operand& other, const Scalar& alpha);
bool sub__Tensor(const Tensor& self, const Operand& other, const Scalar& alpha);
constexpr auto add_Scalar = add_Tensor, sub_Scalar = sub_Tensor;
constexpr auto add__Scalar = add__Tensor, sub__Scalar = sub__Tensor;
Result mul_Scalar(const Tensor& self, const Scalar& other);
Result div_Scalar(const Tensor& self, const Scalar& other);
bool mul__Scalar(const Tensor& self, const Scalar& other);
bool div__Scalar(const Tensor& self, const Scalar& other);

}  // namespace shortcuts
}  // namespace kernel_wheels
