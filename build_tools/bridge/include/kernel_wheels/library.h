// TORCH_LIBRARY and related macros. Loading the library only records each block. The build reads
// what the blocks declare, and the wheel's loader registers it with torch.
#pragma once

#include <kernel_wheels/registration.h>

#define KW_ENUMERATOR(name) name,
#define KW_NAME_STRING(name) #name,
// clang-format off
#define KW_FOR_EACH_DISPATCH_KEY(_)                                                      \
  _(CatchAll) _(CPU) _(CUDA) _(HIP) _(Meta) _(MPS) _(XPU) _(PrivateUse1) _(BackendSelect) \
  _(CompositeExplicitAutograd) _(CompositeImplicitAutograd)
#define KW_FOR_EACH_TAG(_)                                                                \
  _(cudagraph_unsafe) _(data_dependent_output) _(dynamic_output_shape) _(flexible_layout) \
  _(needs_contiguous_strides) _(needs_exact_strides) _(needs_fixed_stride_order)          \
  _(nondeterministic_bitwise) _(nondeterministic_seeded) _(pointwise) _(pt2_compliant_tag)
// clang-format on

KW_BEGIN(c10)
enum class DispatchKey { KW_FOR_EACH_DISPATCH_KEY(KW_ENUMERATOR) };
KW_END

KW_BEGIN(at)
enum class Tag { KW_FOR_EACH_TAG(KW_ENUMERATOR) };
KW_END

KW_BEGIN(torch)

class CppFunction {
 public:
  template <typename F, typename = decltype(std::function(std::declval<F>()))>
  CppFunction(F function) : op(kernel_wheels::make_operator(std::move(function))) {}

  kernel_wheels::Operator op;
  std::optional<DispatchKey> key;
};

inline CppFunction dispatch(DispatchKey key, CppFunction function) {
  function.key = key;
  return function;
}
CppFunction dispatch(DeviceType device, CppFunction function);

class Library {
 public:
  Library(const char* name_space, DispatchKey key, kernel_wheels::Registrations& into)
      : name_space_(name_space), key_(key), into_(into) {}

  Library& def(const std::string& schema, const std::vector<Tag>& tags = {});
  // Given a bare name, the schema comes from the function's signature.
  Library& def(const std::string& schema, CppFunction function, const std::vector<Tag>& tags = {});
  Library& impl(const std::string& name, CppFunction function);
  template <typename Key>
  Library& impl(const std::string& name, Key key, CppFunction function) {
    return impl(name, dispatch(key, std::move(function)));
  }
  // Does nothing. torch uses it only in an error about operators defined in C++, and the loader
  // defines these operators in Python.
  Library& set_python_module(const char*, const char* = "") { return *this; }

 private:
  std::string name_space_;
  DispatchKey key_;
  kernel_wheels::Registrations& into_;
};

class RegisterOperators {
 public:
  RegisterOperators() = default;
  RegisterOperators(const std::string& schema, CppFunction function) {
    op(schema, std::move(function));
  }
  RegisterOperators& op(const std::string& schema, CppFunction function);
};

KW_END

namespace kernel_wheels {
bool declare_library(const char* name_space, c10::DispatchKey key, void (*block)(torch::Library&));
}

#define KW_LIBRARY(name_space, key, variable, number)                         \
  static void C10_CONCATENATE(kw_library_, number)(::torch::Library&);        \
  [[maybe_unused]] static const bool C10_CONCATENATE(kw_declared_, number) =  \
      ::kernel_wheels::declare_library(name_space, ::c10::DispatchKey::key,   \
                                       C10_CONCATENATE(kw_library_, number)); \
  void C10_CONCATENATE(kw_library_, number)([[maybe_unused]] ::torch::Library & variable)

#define TORCH_LIBRARY(name_space, variable) KW_LIBRARY(#name_space, CatchAll, variable, __COUNTER__)
#define TORCH_LIBRARY_FRAGMENT(name_space, variable) \
  KW_LIBRARY(#name_space, CatchAll, variable, __COUNTER__)
#define TORCH_LIBRARY_IMPL(name_space, key, variable) \
  KW_LIBRARY(#name_space, key, variable, __COUNTER__)

#define TORCH_FN(function) ::torch::CppFunction(function)
#define TORCH_SELECTIVE_NAME(name) name
#define TORCH_SELECTIVE_SCHEMA(schema) schema
