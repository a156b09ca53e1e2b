// CANN's entry points, looked up at the first call, so that the library links to no CANN.
#pragma once

#include <ATen/ATen.h>
#include <acl/acl_base.h>

#include <memory>
#include <optional>

struct aclOpExecutor;
struct aclTensor;

namespace npu_sfa {

// A function of the wheel's op package, or of a CANN library that it links to.
void* op_api_symbol(const char* name);

template <typename Signature>
Signature* op_api(const char* name) {
  return reinterpret_cast<Signature*>(op_api_symbol(name));
}

// Raises with CANN's own message unless `status` is success.
void check_aclnn(int status, const char* call);

// torch-npu's current stream, after it has handed over the work that it had queued for it.
aclrtStream current_stream(at::Device device);

// CANN's description of a tensor. It keeps a dense copy alive if the tensor is not dense.
class AclTensor {
 public:
  AclTensor(const std::optional<at::Tensor>& tensor);
  AclTensor(const at::Tensor& tensor) : AclTensor(std::optional(tensor)) {}
  aclTensor* get() const { return handle_.get(); }

 private:
  at::Tensor dense_;
  std::unique_ptr<aclTensor, int (*)(const aclTensor*)> handle_{nullptr, nullptr};
};

}  // namespace npu_sfa
