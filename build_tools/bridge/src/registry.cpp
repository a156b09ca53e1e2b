// Collects the fork's operators, and registers them for the wheel's loader.
#include "registry.h"

#include <array>
#include <atomic>

#include "abi.h"

namespace kernel_wheels {
namespace {

constexpr size_t kMaxOperators = 1024;

// Writes why a device cannot be used into `why` and returns non-zero, or returns zero.
using DeviceCheck = int (*)(int device, char* why, size_t capacity);
DeviceCheck device_check = nullptr;
std::array<std::atomic<bool>, 128> device_admitted{};

// Returns 0 or 1, or a negative number if it could not tell.
using SwitchReader = int (*)(const char* name);
SwitchReader switch_reader = nullptr;

std::array<const Operator*, kMaxOperators> registered{};

std::vector<void (*)(pybind11::module_&)>& module_blocks() {
  static std::vector<void (*)(pybind11::module_&)> all;
  return all;
}

std::vector<std::function<void(Registrations&)>>& library_blocks() {
  static std::vector<std::function<void(Registrations&)>> all;
  return all;
}

// The shim hands a kernel no context, so each operator needs a function address of its own.
__attribute__((noinline)) void call_operator(size_t index, StableIValue* stack, uint64_t arguments,
                                             uint64_t results) {
  const Operator& op = *registered[index];
  if (arguments != op.arguments.size() || results != op.results.size()) {
    fail(op.name, "(): its schema and its C++ function differ in their arguments or results");
  }
  // torch knows our error classes only as std::exception, but it translates the standard ones.
  try {
    op.call(op, stack, nullptr);
  } catch (const ValueError& error) {
    throw std::invalid_argument(error.what());
  } catch (const IndexError& error) {
    throw std::out_of_range(error.what());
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

void register_kernel(const char* name_space, const char* key, const char* name, const Operator& op) {
  static constexpr auto kernels = make_kernels(std::make_index_sequence<kMaxOperators>());
  static size_t count = 0;
  TorchLibraryHandle library;  // kept for the life of the process
  KW_SHIM(aoti_torch_library_init_impl, name_space, key, __FILE__, __LINE__, &library);
  registered.at(count) = &op;
  KW_SHIM(torch_library_impl, library, name, kernels[count++], TORCH_FEATURE_VERSION);
}

}  // namespace

Registry& registry() {
  // Never destroyed: torch may still call an operator while the process exits.
  static Registry& contents = *[] {
    if (module_blocks().size() > 1) {
      fail("the library has ", module_blocks().size(),
           " PYBIND11_MODULE blocks; give the units of each further one a `module`");
    }
    auto made = std::make_unique<Registry>();
    pybind11::module_ handle(made->module);
    for (auto block : module_blocks()) block(handle);
    for (const auto& block : library_blocks()) block(made->library);
    const size_t count = made->module.operators.size() + made->library.kernels.size();
    if (count > kMaxOperators) {
      fail("the module has ", count, " functions; the limit is ", kMaxOperators);
    }
    return made.release();
  }();
  return contents;
}

bool declare_module(void (*block)(pybind11::module_&)) {
  module_blocks().push_back(block);
  return true;
}

void defer_registration(std::function<void(Registrations&)> block) {
  library_blocks().push_back(std::move(block));
}

void admit(const Operator& op, const Unboxing& call) {
  forget_shapes();
  if (!call.problem.empty()) {
    const std::string& name = op.arguments[call.bad_position].name;
    fail(op.name, "(): argument ", call.bad_position + 1, name.empty() ? "" : " (" + name + ")",
         " ", call.problem);
  }
  if (call.device < 0 || !device_check || device_admitted[call.device]) return;
  char why[1024] = "the GPU could not be checked";
  if (device_check(call.device, why, sizeof why) != 0) fail(why);
  device_admitted[call.device] = true;
}

bool torch_switch(const char* name) {
  const int value = switch_reader ? switch_reader(name) : -1;
  if (value < 0) fail("torch's switch `", name, "` could not be read");
  return value;
}

// `names` follow the order of the description. Returns null, or why it failed.
KW_EXPORT const char* kernel_wheels_register(const char* name_space, const char* const* names,
                                             size_t count, DeviceCheck check, SwitchReader reader) {
  static std::string failure;
  try {
    check_enum_codes();
    device_check = check;
    switch_reader = reader;
    const auto& [module, library] = registry();
    if (count != module.operators.size()) {
      fail("its record lists ", count, " operators, but its library has ", module.operators.size());
    }
    for (size_t i = 0; i < count; ++i) {
      register_kernel(name_space, "CompositeExplicitAutograd", names[i], module.operators[i]);
    }
    for (const auto& [its_space, key, op] : library.kernels) {
      register_kernel(its_space.c_str(), key.c_str(), op.name.c_str(), op);
    }
    return nullptr;
  } catch (const std::exception& error) {
    failure = error.what();
    return failure.c_str();
  }
}

}  // namespace kernel_wheels
