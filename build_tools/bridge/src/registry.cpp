// Collects the fork's operators, and registers them for the wheel's loader.
#include "registry.h"

#include <cxxabi.h>

#include <array>
#include <atomic>

#include "abi.h"
#include "python/errors.h"

namespace kernel_wheels {
namespace {

constexpr size_t kMaxOperators = 1024;

// Writes why a device cannot be used into `why` and returns non-zero, or returns zero.
using DeviceCheck = int (*)(int device, char* why, size_t capacity);
DeviceCheck device_check = nullptr;
std::array<std::atomic<bool>, 128> device_checked{};

// Returns 0 or 1, or a negative number if the setting could not be read.
using SettingReader = int (*)(const char* name);
SettingReader setting_reader = nullptr;

// Never destroyed: torch may still call an operator while the process exits.
Registry* loaded = nullptr;
std::array<const Operator*, kMaxOperators> registered{};

std::vector<void (*)(pybind11::module_&)>& module_blocks() {
  static std::vector<void (*)(pybind11::module_&)> all;
  return all;
}

std::vector<std::function<void(Registrations&)>>& library_blocks() {
  static std::vector<std::function<void(Registrations&)>> all;
  return all;
}

// The shim passes no context to a kernel, so each operator needs a function address of its own.
__attribute__((noinline)) void call_operator(size_t index, StableIValue* stack, uint64_t arguments,
                                             uint64_t results) {
  const Operator& op = *registered[index];
  if (arguments != op.arguments.size() || results != op.results.size()) {
    fail(op.name,
         "(): the schema and the C++ function have different numbers of arguments or results");
  }
  // The dispatcher has released the GIL. pybind holds it, so take it for an `m.def` function.
  std::optional<HoldGil> gil;
  if (index < registry().module.operators.size()) gil.emplace();
  const ScopedValue dispatched(this_thread().is_dispatched, true);
  try {
    start_call();
    op.call(op, stack);
    for (size_t i = 0; i < results; ++i) {
      if (op.results[i]->kind != ValueType::Tensor || !is_own_slot(stack[i])) continue;
      stack[i] = Box<at::Tensor>::box(take_tensor(stack[i]));
    }
  } catch (const std::exception& error) {
    rethrow_through_dispatcher(error);
  } catch (const __cxxabiv1::__forced_unwind&) {
    throw;
  } catch (...) {
    rethrow_through_dispatcher(Error(str("unknown C++ exception in operator ", op.name)));
  }
}

template <size_t Index>
void kernel(StableIValue* stack, uint64_t arguments, uint64_t results) {
  call_operator(Index, stack, arguments, results);
}

template <size_t... Index>
constexpr auto make_kernels(std::index_sequence<Index...>) {
  return std::array<void (*)(StableIValue*, uint64_t, uint64_t), kMaxOperators>{kernel<Index>...};
}

void register_kernel(const char* name_space, const char* key, const char* name, size_t index) {
  static constexpr auto kernels = make_kernels(std::make_index_sequence<kMaxOperators>());
  TorchLibraryHandle library;  // kept for the life of the process
  KW_SHIM(aoti_torch_library_init_impl, name_space, key, __FILE__, __LINE__, &library);
  KW_SHIM(torch_library_impl, library, name, kernels.at(index), TORCH_FEATURE_VERSION);
}

template <typename Action>
const char* error_message_of(Action action) {
  static std::string failure;
  try {
    action();
    return nullptr;
  } catch (const std::exception& error) {
    failure = error.what();
    return failure.c_str();
  }
}

}  // namespace

bool is_registered = false;  // false while the library is loading

Registry& registry() { return *loaded; }

void run_blocks(const char* module, PyObject* stand_in) {
  if (module_blocks().size() > 1) {
    fail("the library has ", module_blocks().size(),
         " PYBIND11_MODULE blocks, but can have only one; in the recipe, set `module` on the "
         "units of each other block");
  }
  loaded = new Registry;
  auto handle = pybind11::reinterpret_borrow<pybind11::module_>(
      object_layer ? object_layer->open_module(module, stand_in) : nullptr);
  for (auto block : module_blocks()) block(handle);
  if (object_layer) object_layer->close_module(loaded->module);
  for (const auto& block : library_blocks()) block(loaded->library);
  const size_t count = loaded->module.operators.size() + loaded->library.kernels.size();
  if (count > kMaxOperators) {
    fail("the module has ", count, " functions; the limit is ", kMaxOperators);
  }
}

void add_operator(PyObject* scope, Operator op) {
  if (object_layer) return object_layer->add_operator(scope, std::move(op));
  loaded->module.operators.push_back(std::move(op));
}

void add_attribute(PyObject* scope, const char* name, std::string json) {
  if (object_layer) return object_layer->add_attribute(scope, name, json);
  loaded->module.attributes.emplace_back(name, std::move(json));
}

bool declare_module(void (*block)(pybind11::module_&)) {
  module_blocks().push_back(block);
  return true;
}

void defer_registration(std::function<void(Registrations&)> block) {
  library_blocks().push_back(std::move(block));
}

void check_arguments(const Operator& op, const Unboxing& call) {
  if (!call.problem.empty()) {
    const std::string& name = op.arguments[call.bad_position].name;
    fail<TypeError>(op.name, "(): argument ", call.bad_position + 1,
                    name.empty() ? "" : " (" + name + ")", " ", call.problem);
  }
  check_device(call.device);
}

void check_device(int device) {
  if (device < 0 || !device_check || device_checked[device]) return;
  char why[1024] = "the GPU could not be checked";
  if (device_check(device, why, sizeof why) != 0) fail(why);
  device_checked[device] = true;
}

bool torch_setting(const char* name) {
  const int value = setting_reader ? setting_reader(name) : -1;
  if (value < 0) fail("could not read torch's setting `", name, "`");
  return value;
}

// These two return null on success, or an error message. `names` has the operators in the order
// of kernel_wheels_describe.
KW_EXPORT const char* kernel_wheels_register(const char* name_space, const char* const* names,
                                             DeviceCheck check, SettingReader reader) {
  return error_message_of([&] {
    check_enum_codes();
    Python::require_all();
    device_check = check;
    setting_reader = reader;
    size_t index = 0;
    for (const Operator& op : registry().module.operators) {
      registered[index] = &op;
      register_kernel(name_space, "CompositeExplicitAutograd", names[index], index);
      ++index;
    }
    for (const auto& [kernel_namespace, key, op] : registry().library.kernels) {
      registered[index] = &op;
      register_kernel(kernel_namespace.c_str(), key.c_str(), op.name.c_str(), index++);
    }
    is_registered = true;
  });
}

// Registers an `m.def` function for a second operator, whose inner ATen calls autograd records.
KW_EXPORT const char* kernel_wheels_register_composite(const char* name_space, const char* name,
                                                       size_t index) {
  return error_message_of(
      [&] { register_kernel(name_space, "CompositeImplicitAutograd", name, index); });
}

}  // namespace kernel_wheels
