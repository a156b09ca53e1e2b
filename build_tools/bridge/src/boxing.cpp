#include <dlfcn.h>
#include <kernel_wheels/boxing.h>

#include "abi.h"
#include "python/api.h"

namespace kernel_wheels {

void fail_in_torch(const char* what) {
  // Older torch versions lack this function and print the cause, so it is looked up at run time.
  static const auto last_error = reinterpret_cast<const char* (*)()>(
      dlsym(RTLD_DEFAULT, "torch_exception_get_what_without_backtrace"));
  fail_in_torch(what, last_error ? last_error() : "torch printed the cause to stderr");
}

void fail_in_torch(const char* what, std::string_view cause) {
#ifdef KERNEL_WHEELS_BACKEND_CUDA
  if (!dlopen("libcuda.so.1", RTLD_LAZY)) {
    fail(what, " failed, and this machine has no NVIDIA driver (libcuda.so.1): ", cause);
  }
#endif
  // The shim loses the exception's class. Restore this one: callers catch it to retry.
  if (cause.substr(0, cause.find('.')).find(" out of memory") != cause.npos) {
    fail<OutOfMemoryError>(what, " failed: ", cause);
  }
  if (cause.empty()) {
    fail(what,
         " failed: a Python hook raised an exception, which the stable ABI cannot pass on. "
         "If you use torch.utils.checkpoint, pass early_stop=False.");
  }
  fail(what, " failed: ", cause);
}

std::string ValueType::schema() const {
  if (item) return item->schema() + (kind == Optional ? "?" : "[]");
  static constexpr const char* names[] = {"bool",         "int",    "int",        "float",
                                          "str",          "Tensor", "ScalarType", "Layout",
                                          "MemoryFormat", "Device", "Generator",  "Scalar"};
  return names[kind];
}

// A boxed device has its type in the upper half of the slot and its index in the lower.
c10::Device Box<c10::Device>::unbox(StableIValue slot, Unboxing&) {
  return {static_cast<c10::DeviceType>(slot >> 32), static_cast<c10::DeviceIndex>(slot)};
}

StableIValue Box<c10::Device>::box(c10::Device device) {
  return static_cast<StableIValue>(device.type()) << 32 | static_cast<uint32_t>(device.index());
}

at::Tensor Box<at::Tensor>::unbox(StableIValue slot, Unboxing& call) {
  at::Tensor tensor = take_tensor(slot);
  if (!tensor.defined()) call.reject("must be a Tensor, not None");
#if defined(KERNEL_WHEELS_BACKEND_ASCEND)
  if (call.device < 0 && tensor.defined() && tensor.device().is_privateuseone()) {
    call.device = tensor.get_device();
  }
#elif !defined(KERNEL_WHEELS_BACKEND_CPU)
  if (call.device < 0 && tensor.defined() && tensor.is_cuda()) call.device = tensor.get_device();
#endif
  return tensor;
}

StableIValue Box<at::Tensor>::box(const at::Tensor& tensor) {
  return reinterpret_cast<StableIValue>(new_handle(tensor));
}

std::string Box<std::string>::unbox(StableIValue slot, Unboxing&) {
  if (is_own_slot(slot)) return std::string(text_of(address_in<void>(slot)));
  const auto handle = reinterpret_cast<StringHandle>(slot);
  const char* data;
  size_t length;
  KW_SHIM(torch_string_c_str, handle, &data);
  KW_SHIM(torch_string_length, handle, &length);
  std::string text(data, length);
  KW_SHIM(torch_delete_string, handle);
  return text;
}

StableIValue Box<std::string>::box(std::string_view text) {
  StringHandle handle;
  KW_SHIM(torch_new_string_handle, text.data(), text.size(), &handle);
  return reinterpret_cast<StableIValue>(handle);
}

std::vector<StableIValue> unbox_list(StableIValue slot) {
  using Items = std::vector<StableIValue>;
  if (is_own_slot(slot)) return std::move(*std::unique_ptr<Items>(address_in<Items>(slot)));
  const auto list = reinterpret_cast<StableListHandle>(slot);
  size_t size;
  KW_SHIM(torch_list_size, list, &size);
  std::vector<StableIValue> items(size);
  for (size_t i = 0; i < size; ++i) KW_SHIM(torch_list_get_item, list, i, &items[i]);
  KW_SHIM(torch_delete_list, list);
  return items;
}

StableIValue box_list(const std::vector<StableIValue>& items) {
  StableListHandle list;
  KW_SHIM(torch_new_list_reserve_size, items.size(), &list);
  for (StableIValue item : items) KW_SHIM(torch_list_push_back, list, item);
  return reinterpret_cast<StableIValue>(list);
}

}  // namespace kernel_wheels
