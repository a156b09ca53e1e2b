// Element types: constants such as kFloat, and caffe2::TypeMeta.
#pragma once

#include <kernel_wheels/error.h>
#include <torch/headeronly/core/ScalarType.h>

#include <limits>
#include <type_traits>

KW_BEGIN(c10)

#define KW_DTYPE_CONSTANT(_, name) constexpr ScalarType k##name = ScalarType::name;
AT_FORALL_SCALAR_TYPES_WITH_COMPLEX_AND_QINTS(KW_DTYPE_CONSTANT)
#undef KW_DTYPE_CONSTANT

size_t elementSize(ScalarType type);
bool isFloatingType(ScalarType type);
bool isReducedFloatingType(ScalarType type);
bool isFloat8Type(ScalarType type);
bool isComplexType(ScalarType type);
bool isIntegralType(ScalarType type, bool include_bool);

KW_END

KW_BEGIN(caffe2)

class TypeMeta {
 public:
  TypeMeta() = default;
  TypeMeta& operator=(ScalarType type) { return *this = TypeMeta(type); }
  static TypeMeta fromScalarType(ScalarType type) { return TypeMeta(type); }
  ScalarType toScalarType() const { return type_; }
  size_t itemsize() const { return c10::elementSize(type_); }
  std::string_view name() const;

  friend bool operator==(TypeMeta a, TypeMeta b) { return a.type_ == b.type_; }
  friend bool operator!=(TypeMeta a, TypeMeta b) { return a.type_ != b.type_; }
  friend bool operator==(TypeMeta a, ScalarType b) { return a.type_ == b; }
  friend bool operator!=(TypeMeta a, ScalarType b) { return a.type_ != b; }
  friend bool operator==(ScalarType a, TypeMeta b) { return a == b.type_; }
  friend bool operator!=(ScalarType a, TypeMeta b) { return a != b.type_; }
  friend std::ostream& operator<<(std::ostream& out, TypeMeta type) { return out << type.name(); }

 private:
  explicit TypeMeta(ScalarType type) : type_(type) {}
  ScalarType type_ = ScalarType::Undefined;
};

KW_END

KW_BEGIN(c10)
inline ScalarType typeMetaToScalarType(caffe2::TypeMeta type) { return type.toScalarType(); }
KW_END

KW_BEGIN(torch)
using Dtype = c10::ScalarType;
constexpr auto kUInt8 = c10::kByte;
constexpr auto kInt8 = c10::kChar;
constexpr auto kInt16 = c10::kShort;
constexpr auto kInt32 = c10::kInt;
constexpr auto kInt64 = c10::kLong;
constexpr auto kFloat16 = c10::kHalf;
constexpr auto kFloat32 = c10::kFloat;
constexpr auto kFloat64 = c10::kDouble;
constexpr auto kU8 = kUInt8;
constexpr auto kI8 = kInt8;
constexpr auto kI16 = kInt16;
constexpr auto kI32 = kInt32;
constexpr auto kI64 = kInt64;
constexpr auto kF16 = kFloat16;
constexpr auto kF32 = kFloat32;
constexpr auto kF64 = kFloat64;
KW_END
