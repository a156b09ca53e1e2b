// Collects the fork's operators, and registers them for the wheel's loader.
#include "registry.h"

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
  // The dispatcher has released the GIL, which pybind would have held. `m.def`s come first.
  std::optional<HoldGil> gil;
  if (index < registry().module.operators.size()) gil.emplace();
  const ScopedValue dispatched(is_dispatched, true);
  try {
    start_call();
    op.call(op, stack);
  } catch (const std::exception& error) {
    rethrow_through_dispatcher(error);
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
const char* failure_of(Action action) {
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

bool is_registered = false;  // until then, the library is being loaded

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
  if (!call.problem.empty()) {
    const std::string& name = op.arguments[call.bad_position].name;
    fail<TypeError>(op.name, "(): argument ", call.bad_position + 1,
                    name.empty() ? "" : " (" + name + ")", " ", call.problem);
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

// These return null, or why they failed. `names` follow the order of the description.
KW_EXPORT const char* kernel_wheels_register(const char* name_space, const char* const* names,
                                             DeviceCheck check, SwitchReader reader) {
  return failure_of([&] {
    check_enum_codes();
    python();  // fails now, not in the middle of a call, if a function of Python's is missing
    device_check = check;
    switch_reader = reader;
    size_t index = 0;
    for (const Operator& op : registry().module.operators) {
      registered[index] = &op;
      register_kernel(name_space, "CompositeExplicitAutograd", names[index], index);
      ++index;
    }
    for (const auto& [its_space, key, op] : registry().library.kernels) {
      registered[index] = &op;
      register_kernel(its_space.c_str(), key.c_str(), op.name.c_str(), index++);
    }
    is_registered = true;
  });
}

// Makes an `m.def` function the kernel of one more operator, above autograd.
KW_EXPORT const char* kernel_wheels_register_composite(const char* name_space, const char* name,
                                                       size_t index) {
  return failure_of([&] { register_kernel(name_space, "CompositeImplicitAutograd", name, index); });
}

}  // namespace kernel_wheels
