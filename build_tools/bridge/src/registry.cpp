// The library's only exports: describe its operators to the build, and register them for the
// wheel's loader. Both are called through ctypes, so neither lets an exception out.
#include <kernel_wheels/module.h>

#include <array>
#include <atomic>
#include <cmath>
#include <cstdio>

#include "shim.h"

#define KW_EXPORT extern "C" __attribute__((visibility("default")))

namespace kernel_wheels {
namespace {

constexpr size_t kMaxOperators = 1024;

// Writes why a device cannot be used into `why` and returns non-zero, or returns zero.
using DeviceCheck = int (*)(int device, char* why, size_t capacity);
DeviceCheck device_check = nullptr;
std::array<std::atomic<bool>, 128> device_admitted{};

std::vector<void (*)(pybind11::module_&)>& definitions() {
  static std::vector<void (*)(pybind11::module_&)> all;
  return all;
}

Module& module() {
  // Never destroyed: torch may still call an operator while the process exits.
  static Module& contents = *[] {
    TORCH_CHECK(definitions().size() <= 1, "the library has ", definitions().size(),
                " PYBIND11_MODULE blocks; give each extension module a recipe of its own");
    auto made = std::make_unique<Module>();
    pybind11::module_ handle(*made);
    for (auto define : definitions()) define(handle);
    TORCH_CHECK(made->operators.size() <= kMaxOperators, "the module has ", made->operators.size(),
                " functions; the limit is ", kMaxOperators);
    return made.release();
  }();
  return contents;
}

// The shim hands a kernel no context, so each operator needs a function address of its own.
__attribute__((noinline)) void call_operator(size_t index, StableIValue* stack) {
  const Operator& op = module().operators[index];
  // torch knows our error classes only as std::exception, but it translates the standard ones.
  try {
    op.call(op, stack);
  } catch (const c10::ValueError& error) {
    throw std::invalid_argument(error.what());
  } catch (const c10::IndexError& error) {
    throw std::out_of_range(error.what());
  }
}

template <size_t Index>
void kernel(StableIValue* stack, uint64_t, uint64_t) {
  call_operator(Index, stack);
}

template <size_t... Index>
constexpr auto make_kernels(std::index_sequence<Index...>) {
  return std::array<void (*)(StableIValue*, uint64_t, uint64_t), kMaxOperators>{kernel<Index>...};
}

template <typename Range, typename Render>
std::string join(const Range& items, Render render) {
  std::string joined;
  for (const auto& item : items) joined += (joined.empty() ? "" : ",") + render(item);
  return joined;
}

std::string describe_argument(const Argument& argument) {
  return str(R"({"type":)", json_string(argument.type), R"(,"name":)", json_string(argument.name),
             R"(,"keyword_only":)", to_json(argument.keyword_only),
             argument.default_json.empty() ? "" : R"(,"default":)", argument.default_json, "}");
}

std::string describe_operator(const Operator& op) {
  return str(R"({"name":)", json_string(op.name), R"(,"doc":)", json_string(op.doc),
             R"(,"arguments":[)", join(op.arguments, describe_argument), R"(],"results":)",
             to_json(op.results), "}");
}

}  // namespace

bool declare_module(void (*define)(pybind11::module_&)) {
  definitions().push_back(define);
  return true;
}

void admit(const Operator& op, const Unboxing& call) {
  if (!call.problem.empty()) {
    const std::string& name = op.arguments[call.bad_position].name;
    fail(op.name, "(): argument ", call.bad_position + 1, name.empty() ? "" : " (" + name + ")",
         " ", call.problem);
  }
  if (call.device < 0 || !device_check || device_admitted[call.device]) return;
  char why[1024] = "the GPU could not be checked";
  TORCH_CHECK(device_check(call.device, why, sizeof why) == 0, why);
  device_admitted[call.device] = true;
}

std::string json_string(std::string_view text) {
  std::string json = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\' || static_cast<unsigned char>(c) < 0x20) {
      char escape[7];
      std::snprintf(escape, sizeof escape, "\\u%04x", c);
      json += escape;
    } else {
      json += c;
    }
  }
  return json + '"';
}

std::string json_number(double value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "Infinity" : "-Infinity";
  char digits[32];
  std::snprintf(digits, sizeof digits, "%.17e", value);
  return digits;
}

KW_EXPORT const char* kernel_wheels_describe() {
  static std::string json;
  try {
    const auto attribute = [](const auto& pair) {
      return json_string(pair.first) + ":" + pair.second;
    };
    json = str(R"({"operators":[)", join(module().operators, describe_operator),
               R"(],"attributes":{)", join(module().attributes, attribute), "}}");
  } catch (const std::exception& error) {
    json = str(R"({"error":)", json_string(error.what()), "}");
  }
  return json.c_str();
}

// `names` follow the order of the description. Returns null, or why it failed.
KW_EXPORT const char* kernel_wheels_register(const char* name_space, const char* const* names,
                                             size_t count, DeviceCheck check) {
  static std::string failure;
  try {
    check_enum_codes();
    TORCH_CHECK(count == module().operators.size(), "its record lists ", count,
                " operators, but its library has ", module().operators.size());
    device_check = check;
    static constexpr auto kernels = make_kernels(std::make_index_sequence<kMaxOperators>());
    TorchLibraryHandle library;  // kept for the life of the process
    KW_SHIM(aoti_torch_library_init_impl, name_space, "CompositeExplicitAutograd", __FILE__,
            __LINE__, &library);
    for (size_t i = 0; i < count; ++i) {
      KW_SHIM(torch_library_impl, library, names[i], kernels[i], TORCH_TARGET_VERSION);
    }
    return nullptr;
  } catch (const std::exception& error) {
    failure = error.what();
    return failure.c_str();
  }
}

}  // namespace kernel_wheels
