// With abi = "libtorch", at::Tensor is torch's own, and a handle points to one.
#include "../abi.h"

#include <ATen/core/dispatch/Dispatcher.h>

#include <cstdlib>
#include <set>
#include <unordered_set>

#include "../python/api.h"

namespace kernel_wheels {
namespace {

std::unordered_set<c10::OperatorName>* known_before_load = nullptr;

// Runs before the fork's initialisers. Only the build needs it, so an import skips the work.
__attribute__((constructor(101))) void record_known_operators() {
  if (!std::getenv("KERNEL_WHEELS_DESCRIBING")) return;
  const auto names = c10::Dispatcher::singleton().getAllOpNames();
  known_before_load = new std::unordered_set<c10::OperatorName>(names.begin(), names.end());
}

}  // namespace

at::Generator Box<at::Generator>::unbox(StableIValue slot, Unboxing&) {
  const Ref object(reinterpret_cast<Object>(slot));
  void* impl = python().PyLong_AsVoidPtr(Ref(python().PyObject_GetAttrString(object, "_cdata")));
  return at::Generator(
      c10::intrusive_ptr<c10::GeneratorImpl>::reclaim_copy(static_cast<c10::GeneratorImpl*>(impl)));
}

StableIValue Box<at::Generator>::box(const at::Generator&) {
  fail<NotImplementedError>("with the libtorch ABI, a function cannot return a Generator");
}

at::Tensor take_tensor(StableIValue slot) {
  if (is_own_slot(slot)) return *address_in<at::Tensor>(slot);
  const auto owned = reinterpret_cast<AtenTensorHandle>(slot);
  at::Tensor tensor = std::move(*reinterpret_cast<at::Tensor*>(owned));
  aoti_torch_delete_tensor_object(owned);
  return tensor;
}

StableIValue lend_tensor(ThreadState&, AtenTensorHandle borrowed) { return own_slot(borrowed); }

void end_loan(ThreadState&, StableIValue) {}

StableIValue box_result(at::Tensor tensor) { return Box<at::Tensor>::box(tensor); }

AtenTensorHandle TensorResult::handle() const {
  return reinterpret_cast<AtenTensorHandle>(const_cast<at::Tensor*>(&tensor_));
}

bool TensorResult::is_only_owner() const { return true; }

bool TensorResult::is_lent() const { return false; }

AtenTensorHandle new_handle(const at::Tensor& tensor) {
  AtenTensorHandle handle;
  KW_SHIM(aoti_torch_new_tensor_handle,
          reinterpret_cast<AtenTensorHandle>(const_cast<at::Tensor*>(&tensor)), &handle);
  return handle;
}

void check_enum_codes() {}  // the loader accepts only the torch of the build

std::vector<std::string> schemas_defined_on_load() {
  std::vector<std::string> schemas;
  std::set<std::string> namespaces;
  auto& dispatcher = c10::Dispatcher::singleton();
  for (const c10::OperatorName& name : dispatcher.getAllOpNames()) {
    if (!known_before_load || known_before_load->count(name)) continue;
    if (const auto found = dispatcher.findSchema(name)) {
      schemas.push_back(toString(found->schema()));
      namespaces.emplace(*name.getNamespace());
    }
  }
  for (const std::string& name : namespaces) {
    try {
      dispatcher.registerLibrary(name, "");  // released at once
    } catch (const c10::Error&) {
      schemas.push_back(name + "::");  // a TORCH_LIBRARY has claimed it
    }
  }
  std::sort(schemas.begin(), schemas.end());
  return schemas;
}

}  // namespace kernel_wheels
