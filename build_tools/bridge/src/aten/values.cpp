// Dtypes, numbers, devices and handles.
#include <kernel_wheels/shapes.h>

#include <cmath>

#include "call.h"

namespace kernel_wheels {

void FailWithStream::operator&(const std::ostream& message) const {
  fail(static_cast<const std::ostringstream&>(message).str());
}

void check_enum_codes() {
#define KW_CODE(shim, value)                                           \
  TORCH_CHECK(aoti_torch_##shim() == static_cast<int32_t>(c10::value), \
              "this torch uses another code for " #value " than the wheel was built with")
  KW_CODE(dtype_bool, kBool)
  KW_CODE(dtype_uint8, kByte)
  KW_CODE(dtype_uint16, kUInt16)
  KW_CODE(dtype_uint32, kUInt32)
  KW_CODE(dtype_uint64, kUInt64)
  KW_CODE(dtype_int8, kChar)
  KW_CODE(dtype_int16, kShort)
  KW_CODE(dtype_int32, kInt)
  KW_CODE(dtype_int64, kLong)
  KW_CODE(dtype_float16, kHalf)
  KW_CODE(dtype_bfloat16, kBFloat16)
  KW_CODE(dtype_float32, kFloat)
  KW_CODE(dtype_float64, kDouble)
  KW_CODE(dtype_complex64, kComplexFloat)
  KW_CODE(dtype_complex128, kComplexDouble)
  KW_CODE(dtype_float8_e4m3fn, kFloat8_e4m3fn)
  KW_CODE(dtype_float8_e5m2, kFloat8_e5m2)
  KW_CODE(dtype_float8_e4m3fnuz, kFloat8_e4m3fnuz)
  KW_CODE(dtype_float8_e5m2fnuz, kFloat8_e5m2fnuz)
  KW_CODE(device_type_cpu, kCPU)
  KW_CODE(device_type_cuda, kCUDA)
  KW_CODE(device_type_meta, kMeta)
  KW_CODE(device_type_privateuse1, kPrivateUse1)
  KW_CODE(layout_strided, kStrided)
  KW_CODE(layout_sparse_coo, kSparse)
  KW_CODE(memory_format_contiguous_format, MemoryFormat::Contiguous)
  KW_CODE(memory_format_preserve_format, MemoryFormat::Preserve)
  KW_CODE(memory_format_channels_last, MemoryFormat::ChannelsLast)
  KW_CODE(memory_format_channels_last_3d, MemoryFormat::ChannelsLast3d)
#undef KW_CODE
}

std::vector<std::string> schemas_defined_on_load() { return {}; }

}  // namespace kernel_wheels

KW_BEGIN(c10)

size_t elementSize(ScalarType type) {
  switch (type) {
#define KW_SIZE_CASE(T, name) \
  case ScalarType::name:      \
    return sizeof(T);
    AT_FORALL_SCALAR_TYPES_WITH_COMPLEX_AND_QINTS(KW_SIZE_CASE)
#undef KW_SIZE_CASE
    default:  // a dtype newer than our headers
      return aoti_torch_dtype_element_size(static_cast<int32_t>(type));
  }
}

bool isFloatingType(ScalarType type) {
  for (ScalarType floating :
       {kDouble, kFloat, kHalf, kBFloat16, kFloat8_e4m3fn, kFloat8_e5m2, kFloat8_e4m3fnuz,
        kFloat8_e5m2fnuz, kFloat8_e8m0fnu, kFloat4_e2m1fn_x2}) {
    if (type == floating) return true;
  }
  return false;
}

bool isReducedFloatingType(ScalarType type) {
  return isFloatingType(type) && elementSize(type) < 4;
}

bool isFloat8Type(ScalarType type) {
  return isFloatingType(type) && elementSize(type) == 1 && type != kFloat4_e2m1fn_x2;
}

bool isComplexType(ScalarType type) {
  return type == kComplexHalf || type == kComplexFloat || type == kComplexDouble;
}

bool isIntegralType(ScalarType type, bool include_bool) {
  for (ScalarType integral : {kByte, kChar, kShort, kInt, kLong, kUInt16, kUInt32, kUInt64}) {
    if (type == integral) return true;
  }
  return include_bool && type == kBool;
}

#define KW_REQUIRE_FIT(fits, T)          \
  TORCH_CHECK(imaginary_ == 0 && (fits), \
              "value cannot be converted to type " #T " without overflow")

double Scalar::toDouble() const {
  KW_REQUIRE_FIT(true, double);
  return real_;
}

float Scalar::toFloat() const {
  KW_REQUIRE_FIT(!std::isfinite(real_) || std::abs(real_) <= std::numeric_limits<float>::max(),
                 float);
  return type_ == kLong ? static_cast<float>(integer_) : static_cast<float>(real_);
}

int64_t Scalar::toLong() const {
  const bool is_integer = isIntegral(true);
  KW_REQUIRE_FIT(is_integer ? type_ != kUInt64 : real_ >= -0x1p63 && real_ < 0x1p63, int64_t);
  return is_integer ? integer_ : static_cast<int64_t>(real_);
}

int Scalar::toInt() const {
  KW_REQUIRE_FIT(real_ >= -0x1p31 && real_ <= 0x1p31 - 1, int);
  return static_cast<int>(real_);
}

#undef KW_REQUIRE_FIT

int64_t maybe_wrap_dim(int64_t dim, int64_t rank) {
  rank = std::max<int64_t>(rank, 1);
  TORCH_CHECK_INDEX(dim >= -rank && dim < rank,
                    "Dimension out of range (expected to be in range of [", -rank, ", ", rank - 1,
                    "], but got ", dim, ")");
  return dim < 0 ? dim + rank : dim;
}

std::ostream& operator<<(std::ostream& out, DeviceType type) {
  switch (type) {
    case kCPU:
      return out << "cpu";
    case kCUDA:
      return out << "cuda";
    case kMeta:
      return out << "meta";
#ifdef KERNEL_WHEELS_BACKEND_ASCEND
    case kPrivateUse1:
      return out << "npu";
#endif
    default:
      return out << "device type " << static_cast<int>(type);
  }
}

Device::Device(const std::string& text) {
  uint32_t type;
  int32_t index;
  KW_SHIM(torch_parse_device_string, text.c_str(), &type, &index);
  type_ = static_cast<DeviceType>(type);
  index_ = static_cast<DeviceIndex>(index);
}

std::string Device::str() const {
  return has_index() ? c10::str(type_, ':', +index_) : c10::str(type_);
}

caffe2::TypeMeta TensorOptions::dtype() const {
  // The shim cannot read torch's default dtype, but a factory applies it.
  return dtype_ ? caffe2::TypeMeta::fromScalarType(*dtype_) : at::empty({0}).dtype();
}

KW_END

std::string_view caffe2::TypeMeta::name() const {
  switch (type_) {
    case ScalarType::Undefined:
      return "nullptr (uninitialized)";
    case kByte:
      return "unsigned char";
    case kChar:
      return "signed char";
    case kShort:
      return "short int";
    case kLong:
      return "long int";
    case kUInt16:
      return "short unsigned int";
    case kUInt32:
      return "unsigned int";
    case kUInt64:
      return "long unsigned int";
    default:
      break;
  }
  switch (type_) {
#define KW_NAME_CASE(T, name) \
  case ScalarType::name:      \
    return #T;
    AT_FORALL_SCALAR_TYPES_WITH_COMPLEX_AND_QINTS(KW_NAME_CASE)
#undef KW_NAME_CASE
    default:
      return toString(type_);
  }
}
