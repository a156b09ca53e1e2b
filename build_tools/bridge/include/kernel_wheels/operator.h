// Turns a C++ callable into an operator: a description of its signature and a boxed call.
#pragma once

#include <kernel_wheels/boxing.h>

#include <functional>
#include <tuple>

namespace kernel_wheels {

struct Argument {
  std::string type;
  std::string name = {};          // empty without a py::arg
  std::string default_json = {};  // empty without a default
  bool keyword_only = false;
};

// A direct call holds Python's lock while it takes and drops tensors, each of which may need it,
// and lets go of it only around the fork's function.
struct PythonLock {
  void* (*release)();
  void (*acquire)(void*);
};

class Unlocked {
 public:
  explicit Unlocked(const PythonLock* lock) : lock_(lock), state_(lock ? lock->release() : nullptr) {}
  Unlocked(const Unlocked&) = delete;
  ~Unlocked() noexcept(false) {  // here Python may end a daemon thread, by unwinding it
    if (lock_) lock_->acquire(state_);
  }

 private:
  const PythonLock* lock_;
  void* state_;
};

struct Operator {
  std::string name;
  std::string doc;
  std::vector<Argument> arguments;
  std::vector<std::string> results;
  std::function<void(const Operator&, StableIValue*, const PythonLock*)> call;
};

// Raises if an argument was rejected or lives on a GPU that this library has no code for.
void admit(const Operator& op, const Unboxing& call);

template <typename R>
struct Results {
  static std::vector<std::string> schemas() { return {BoxOf<R>::schema()}; }
  static void give(const R& value, StableIValue* stack) { stack[0] = BoxOf<R>::give(value); }
};

template <>
struct Results<void> {
  static std::vector<std::string> schemas() { return {}; }
};

template <typename... R>
struct Results<std::tuple<R...>> {
  static_assert(sizeof...(R) >= 2,
                "the bridge cannot return a std::tuple of fewer than two values: torch would "
                "hand Python the bare value");
  static std::vector<std::string> schemas() { return {BoxOf<R>::schema()...}; }
  template <typename Tuple>
  static void give(const Tuple& values, StableIValue* stack) {
    std::apply([&](const R&... value) { ((*stack++ = BoxOf<R>::give(value)), ...); }, values);
  }
};

template <typename A, typename B>
struct Results<std::pair<A, B>> : Results<std::tuple<A, B>> {};

template <typename A>
typename BoxOf<A>::Held take_argument(StableIValue* stack, size_t position, Unboxing& call) {
  call.position = position;
  return BoxOf<A>::take(stack[position], call);
}

template <typename A, typename Held>
decltype(auto) pass_argument(Held& held) {
  if constexpr (std::is_lvalue_reference_v<A>) {
    return (held);
  } else {
    return std::move(held);
  }
}

template <typename R, typename... A>
struct Signature {
  template <typename F>
  static Operator bind(F function) {
    Operator op;
    op.arguments = {Argument{BoxOf<A>::schema()}...};
    op.results = Results<std::decay_t<R>>::schemas();
    op.call = [function](const Operator& self, StableIValue* stack, const PythonLock* lock) mutable {
      invoke(function, self, stack, lock, std::index_sequence_for<A...>());
    };
    return op;
  }

  template <typename F, size_t... I>
  static void invoke(F& function, const Operator& op, [[maybe_unused]] StableIValue* stack,
                     const PythonLock* lock, std::index_sequence<I...>) {
    Unboxing call;
    [[maybe_unused]] std::tuple<typename BoxOf<A>::Held...> held{
        take_argument<A>(stack, I, call)...};
    admit(op, call);
    const auto run = [&]() -> R {
      const Unlocked unlocked(lock);
      return function(pass_argument<A>(std::get<I>(held))...);
    };
    if constexpr (std::is_void_v<R>) {
      run();
    } else {
      Results<std::decay_t<R>>::give(run(), stack);
    }
  }
};

// std::function's deduction guides know the signature of function pointers and lambdas alike.
template <typename R, typename... A>
Signature<R, A...> signature_of(const std::function<R(A...)>&);

template <typename F>
Operator make_operator(F function) {
  return decltype(signature_of(std::function(function)))::bind(std::move(function));
}

}  // namespace kernel_wheels
