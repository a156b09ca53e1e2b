#include "aclnn.h"

#include <dlfcn.h>
#include <kernel_wheels/wheel_files.h>

#include <filesystem>

namespace npu_sfa {
namespace {

// Opened by path, because every op package's library has the same name.
void* open_op_package() {
  const std::filesystem::directory_iterator vendors(kernel_wheels::library_folder() +
                                                    "/op_package/vendors");
  const std::filesystem::path path = vendors->path() / "op_api/lib/libcust_opapi.so";
  void* library = dlopen(path.c_str(), RTLD_LAZY);
  TORCH_CHECK(library, "the op package cannot be loaded: ", dlerror(),
              ". Source CANN's set_env.sh before starting Python.");
  return library;
}

void* op_package() {
  static void* const library = open_op_package();
  return library;
}

void* torch_npu_symbol(const char* name) {
  void* library = dlopen("libtorch_npu.so", RTLD_LAZY | RTLD_NOLOAD);
  return library ? dlsym(library, name) : nullptr;
}

aclDataType data_type(at::ScalarType dtype) {
  if (dtype == at::kInt) return ACL_INT32;
  if (dtype == at::kFloat) return ACL_FLOAT;
  return dtype == at::kHalf ? ACL_FLOAT16 : ACL_BF16;
}

// The formats that torch-npu itself gives ordinary tensors.
aclFormat format(int64_t dimensions) {
  return dimensions == 3 ? ACL_FORMAT_NCL : dimensions == 4 ? ACL_FORMAT_NCHW : ACL_FORMAT_ND;
}

}  // namespace

void* op_api_symbol(const char* name) {
  void* symbol = dlsym(op_package(), name);
  TORCH_CHECK(symbol, "neither the op package nor this machine's CANN has ", name);
  return symbol;
}

void check_aclnn(int status, const char* call) {
  if (status == ACL_SUCCESS) return;
  const auto recent = reinterpret_cast<const char* (*)()>(torch_npu_symbol("aclGetRecentErrMsg"));
  const char* message = recent ? recent() : nullptr;
  TORCH_CHECK(false, call, " failed with status ", status, message ? ": " : "", message ? message : "");
}

aclrtStream current_stream(at::Device device) {
  // torch-npu declares it only in a header that cannot be included beside torch's own.
  static const auto get = reinterpret_cast<int32_t (*)(int32_t, aclrtStream*)>(
      torch_npu_symbol("aoti_torch_get_current_npu_stream"));
  TORCH_CHECK(get, "this torch-npu lacks aoti_torch_get_current_npu_stream; upgrade it");
  aclrtStream stream;
  kernel_wheels::check_shim(get(device.index(), &stream), "aoti_torch_get_current_npu_stream");
  return stream;
}

AclTensor::AclTensor(const std::optional<at::Tensor>& tensor) {
  if (!tensor) return;
  static const auto create =
      op_api<aclTensor*(const int64_t*, uint64_t, aclDataType, const int64_t*, int64_t, aclFormat,
                        const int64_t*, uint64_t, void*)>("aclCreateTensor");
  static const auto destroy = op_api<int(const aclTensor*)>("aclDestroyTensor");
  dense_ = tensor->contiguous();
  const int64_t offset = dense_.storage_offset(), storage_size = offset + dense_.numel();
  char* storage = static_cast<char*>(dense_.data_ptr()) - offset * dense_.element_size();
  handle_ = {create(dense_.sizes().data(), dense_.dim(), data_type(dense_.scalar_type()),
                    dense_.strides().data(), offset, format(dense_.dim()), &storage_size, 1, storage),
             destroy};
  TORCH_CHECK(handle_, "aclCreateTensor failed");
}

}  // namespace npu_sfa
