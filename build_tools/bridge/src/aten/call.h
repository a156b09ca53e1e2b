// Calls an ATen operator, or a function of runtime/_aten.py. The generated definitions use the
// macros at the end.
#pragma once

#include <kernel_wheels/factories.h>

#include "../abi.h"

namespace kernel_wheels {

// Box<c10::Scalar> is left undefined, so that a fork's operator cannot take one.
struct ScalarSlot {
  ScalarSlot(c10::Scalar number) : number(number) {}
  c10::Scalar number;
};
template <>
struct Box<ScalarSlot> {
  using Storage = ScalarSlot;
  static constexpr ValueType type{ValueType::Scalar};
  static c10::Scalar unbox(StableIValue slot, Unboxing&) {
    return *std::unique_ptr<c10::Scalar>(reinterpret_cast<c10::Scalar*>(slot));
  }
  static StableIValue box(const ScalarSlot& value) {
    return reinterpret_cast<StableIValue>(new c10::Scalar(value.number));
  }
};

template <typename T>
struct CallBox : Box<T> {};
template <>
struct CallBox<c10::Scalar> : Box<ScalarSlot> {};
template <>
struct CallBox<std::optional<c10::Scalar>> : Box<std::optional<ScalarSlot>> {};
template <>
struct CallBox<c10::ArrayRef<c10::Scalar>> : Box<std::vector<ScalarSlot>> {};
template <>
struct CallBox<c10::GeneratorImpl> : Box<at::Generator> {
  static StableIValue box(const c10::GeneratorImpl& impl);
};

// It borrows the value, and boxes it only when the call is sure to take the slot.
struct CallArgument {
  template <typename T>
  CallArgument(const T& given) : value(&given), type(&CallBox<T>::type), box(box_as<T>) {}

  template <typename T>
  static StableIValue box_as(const void* given) {
    return CallBox<T>::box(*static_cast<const T*>(given));
  }

  const void* value;
  const ValueType* type;
  StableIValue (*box)(const void*);
};
using CallArguments = std::initializer_list<CallArgument>;
using ResultTypes = std::initializer_list<const ValueType*>;

// Without a schema, `name` is a function of runtime/_aten.py.
struct Callee {
  const char* name;
  const char* overload = nullptr;
  const char* schema = nullptr;
};

constexpr size_t kMaxSlots = 48;
// Leaves the results at the start of `stack`, which has kMaxSlots slots.
void call_boxed(const Callee& callee, CallArguments arguments, ResultTypes results,
                StableIValue* stack);

template <typename R>
struct Call {
  __attribute__((noinline)) static R run(const Callee& callee, CallArguments arguments) {
    StableIValue stack[kMaxSlots];
    if constexpr (std::is_void_v<R>) {
      call_boxed(callee, arguments, {}, stack);
    } else {
      call_boxed(callee, arguments, {&CallBox<R>::type}, stack);
      Unboxing ignored;
      return CallBox<R>::unbox(stack[0], ignored);
    }
  }
};

template <typename... R>
struct Call<std::tuple<R...>> {
  static std::tuple<R...> run(const Callee& callee, CallArguments arguments) {
    return run(callee, arguments, std::index_sequence_for<R...>());
  }
  template <size_t... I>
  static std::tuple<R...> run(const Callee& callee, CallArguments arguments,
                              std::index_sequence<I...>) {
    StableIValue stack[kMaxSlots];
    call_boxed(callee, arguments, {&CallBox<R>::type...}, stack);
    Unboxing ignored;
    return std::tuple<R...>{CallBox<R>::unbox(stack[I], ignored)...};
  }
};

template <typename R, typename... A>
R call_in_python(const char* function, const A&... arguments) {
  return Call<R>::run({function}, {arguments...});
}

std::optional<c10::MemoryFormat> memory_format_of(const at::TensorOptions& options,
                                                  std::optional<c10::MemoryFormat> format);

}  // namespace kernel_wheels

#define KW_UNWRAP(...) __VA_ARGS__
#define KW_CALL(result, callee, ...) \
  ::kernel_wheels::Call<KW_UNWRAP result>::run({KW_UNWRAP callee}, {__VA_ARGS__})
#define KW_SHORTCUT(name, ...) ::kernel_wheels::shortcuts::name(__VA_ARGS__)
#define KW_RETURN_IF_DONE(shortcut) \
  if (auto done = shortcut) return *std::move(done)
#define KW_RETURN_WITH_GRAD(tensor) return ::kernel_wheels::with_requires_grad(tensor, options)
