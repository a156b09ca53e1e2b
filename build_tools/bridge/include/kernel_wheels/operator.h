// Turns a C++ callable into an operator: a description of its signature and a boxed call.
#pragma once

#include <kernel_wheels/boxing.h>

#include <functional>
#include <tuple>

namespace kernel_wheels {

struct Argument {
  const ValueType* type;
  std::string name = {};          // empty without a py::arg
  std::string default_json = {};  // empty without a default
  bool keyword_only = false;
  bool positional_only = false;
  bool converts = true;
  bool accepts_none = true;
};

// Both work whether or not this thread holds the GIL. Their destructors may throw, because Python
// ends a daemon thread by unwinding it when it asks for the GIL during exit.
class HoldGil {
 public:
  HoldGil();
  HoldGil(const HoldGil&) = delete;
  ~HoldGil() noexcept(false);

 private:
  int state_;
};

class ReleaseGil {
 public:
  ReleaseGil();
  ReleaseGil(const ReleaseGil&) = delete;
  ~ReleaseGil() noexcept(false);

 private:
  HoldGil held_;
  void* thread_;
};

struct Operator {
  std::string name;
  std::string doc;
  std::vector<Argument> arguments;
  std::vector<const ValueType*> results;
  std::function<void(const Operator&, StableIValue*)> call;
};

// Throws if an argument was rejected or is on a GPU that this library has no code for.
void check_arguments(const Operator& op, const Unboxing& call);

// Throws if the wheel has no code for the GPU with this index. A negative index is no GPU.
void check_device(int device);

template <typename T, typename = void>
struct HasBox : std::false_type {};
template <typename T>
struct HasBox<T, std::void_t<decltype(Box<T>::type)>> : std::true_type {};

// Whether a schema has a type for T. It looks at the items first, without which a Box is an error.
template <typename T, bool IsResult>
struct Fits : std::conjunction<std::bool_constant<!is_character<T>>, HasBox<T>> {};
template <template <typename...> typename Container, typename T, typename... More, bool IsResult>
struct Fits<Container<T, More...>, IsResult>
    : std::conjunction<Fits<std::decay_t<T>, IsResult>, HasBox<Container<T, More...>>> {};
template <typename T, size_t N, bool IsResult>
struct Fits<std::array<T, N>, IsResult> : Fits<T, IsResult> {};
template <typename T, typename... Others, bool IsResult>
struct Fits<std::tuple<T, Others...>, IsResult>
    : std::bool_constant<!IsResult && (std::is_same_v<T, Others> && ...) && Fits<T, false>::value> {
};
template <typename A, typename B, bool IsResult>
struct Fits<std::pair<A, B>, IsResult> : Fits<std::tuple<A, B>, IsResult> {};
template <bool IsResult>
struct Fits<std::string, IsResult> : std::true_type {};
template <bool IsResult>
struct Fits<std::string_view, IsResult> : std::true_type {};

// A tensor that is a result by itself, not in a list, needs no handle of its own in a direct call.
StableIValue box_result(at::Tensor tensor);
template <typename T, std::enable_if_t<!std::is_same_v<std::decay_t<T>, at::Tensor>, int> = 0>
StableIValue box_result(const T& value) {
  return BoxOf<T>::box(value);
}

template <typename R>
struct Results {
  static constexpr bool fit = Fits<R, true>::value;
  static std::vector<const ValueType*> types() { return {&BoxOf<R>::type}; }
  template <typename Value>
  static void box(Value&& value, StableIValue* stack) {
    stack[0] = box_result(std::forward<Value>(value));
  }
};

template <>
struct Results<void> {
  static constexpr bool fit = true;
  static std::vector<const ValueType*> types() { return {}; }
};

template <typename... R>
struct Results<std::tuple<R...>> {
  // torch would give Python a single value without its tuple.
  static constexpr bool fit = sizeof...(R) >= 2 && (Fits<std::decay_t<R>, true>::value && ...);
  static std::vector<const ValueType*> types() { return {&BoxOf<R>::type...}; }
  template <typename Tuple>
  static void box(const Tuple& values, StableIValue* stack) {
    std::apply([&](const R&... value) { ((*stack++ = box_result(value)), ...); }, values);
  }
};

template <typename A, typename B>
struct Results<std::pair<A, B>> : Results<std::tuple<A, B>> {};

template <typename A>
typename BoxOf<A>::Storage unbox_argument(StableIValue* stack, size_t position, Unboxing& call) {
  call.position = position;
  return BoxOf<A>::unbox(stack[position], call);
}

template <typename A, typename Storage>
decltype(auto) pass_argument(Storage& held) {
  if constexpr (std::is_lvalue_reference_v<A>) {
    return (held);
  } else {
    return std::move(held);
  }
}

template <typename R, typename... A>
struct Signature {
  static constexpr bool fits_schema =
      Results<std::decay_t<R>>::fit && (Fits<std::decay_t<A>, false>::value && ...);

  template <typename Guard, typename F>
  static Operator bind(F function) {
    static_assert(fits_schema, "the bridge cannot pass one of these types to or from an operator");
    Operator op;
    op.arguments = {Argument{&BoxOf<A>::type}...};
    op.results = Results<std::decay_t<R>>::types();
    op.call = [function](const Operator& self, StableIValue* stack) mutable {
      invoke<Guard>(function, self, stack, std::index_sequence_for<A...>());
    };
    return op;
  }

  template <typename Guard, typename F, size_t... I>
  static void invoke(F& function, const Operator& op, [[maybe_unused]] StableIValue* stack,
                     std::index_sequence<I...>) {
    Unboxing call;
    [[maybe_unused]] std::tuple<typename BoxOf<A>::Storage...> held{
        unbox_argument<A>(stack, I, call)...};
    check_arguments(op, call);
    const auto run = [&]() -> R {
      [[maybe_unused]] Guard guard;
      return function(pass_argument<A>(std::get<I>(held))...);
    };
    if constexpr (std::is_void_v<R>) {
      run();
    } else {
      Results<std::decay_t<R>>::box(run(), stack);
    }
  }
};

// std::function's deduction guides know the signature of function pointers and lambdas alike.
template <typename R, typename... A>
Signature<R, A...> signature_of(const std::function<R(A...)>&);
template <typename F>
using SignatureOf = decltype(signature_of(std::function(std::declval<F>())));

// The guards of a py::call_guard. They are constructed in order and destroyed in reverse order.
template <typename... Guard>
struct Guards {};
template <typename First, typename... Others>
struct Guards<First, Others...> {
  First first{};
  Guards<Others...> others{};
};

template <typename Guard = Guards<>, typename F>
Operator make_operator(F function) {
  return SignatureOf<F>::template bind<Guard>(std::move(function));
}

}  // namespace kernel_wheels
