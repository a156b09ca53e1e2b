// Calls in both directions: C++ functions as Python objects, and Python's callables from C++.
#pragma once

#include <kernel_wheels/objects/annotations.h>
#include <kernel_wheels/objects/containers.h>

KW_BEGIN(pybind11)
namespace detail {

// Python calls C++

struct overload;

// One attempt to call an overload.
struct invocation {
  bool is_implicit(size_t position) const;
  void arguments_loaded() const;

  const overload& called;
  const handle* arguments;  // one for each C++ parameter
  bool implicit;
  policy how;
  handle parent;
};

// A function as `def` describes it. src/objects/functions.cpp has the overload that this fills.
class definition {
 public:
  struct callable {
    virtual ~callable() = default;
    virtual object call(const invocation& call) = 0;  // null if the arguments do not match
  };

  definition(callable* owned, std::initializer_list<const std::type_info*> parameters,
             const std::type_info& result, bool is_method);
  definition(const definition&) = delete;
  ~definition();

  void add(const char* doc);
  void add(const arg& named, object default_value = object());
  template <typename T>
  void add(const arg_v<T>& named) {
    add(named, to_python(named.value, policy::automatic_reference, handle()));
  }
  void add(kw_only);
  void add(pos_only);
  void add(is_operator);
  void add(policy how);
  template <size_t Nurse, size_t Patient>
  void add(keep_alive<Nurse, Patient>) {
    add_keep_alive(Nurse, Patient);
  }
  template <typename... Guard>
  void add(call_guard<Guard...>) {}

  // Makes the Python function. With a scope, it becomes an attribute or a further overload there.
  object finish(handle scope, const char* name);

 private:
  void add_keep_alive(size_t nurse, size_t patient);

  overload* overload_;
};

template <typename Guard, typename F, typename R, typename... A>
struct bound_function final : definition::callable {
  explicit bound_function(F function) : function(std::move(function)) {}

  object call(const invocation& call) override {
    casters_of<A...> casters;
    if (!casters.load([&](size_t i) { return call.arguments[i]; },
                      [&](size_t i) { return call.is_implicit(i); })) {
      return {};
    }
    call.arguments_loaded();
    const auto run = [&]() -> R {
      [[maybe_unused]] Guard guard;
      return casters.pass_to(function);
    };
    if constexpr (std::is_void_v<R>) {
      run();
      return none();
    } else {
      return to_python(run(), call.how, call.parent);
    }
  }

  F function;
};

// Turns a member function into a function that takes the object first. `Self` is the bound class,
// which may inherit the method from a class that is not bound.
template <typename Self, typename F>
F unbound(F function) {
  return function;
}
#define KW_UNBOUND(qualifiers)                                            \
  template <typename Self, typename R, typename Class, typename... A>     \
  auto unbound(R (Class::*method)(A...) qualifiers) {                     \
    using Object = std::conditional_t<std::is_void_v<Self>, Class, Self>; \
    return [method](Object& self, A... arguments) -> R {                  \
      return (self.*method)(std::forward<A>(arguments)...);               \
    };                                                                    \
  }
KW_UNBOUND()
KW_UNBOUND(&)
KW_UNBOUND(const)
KW_UNBOUND(const&)
KW_UNBOUND(noexcept)
KW_UNBOUND(const noexcept)
#undef KW_UNBOUND

template <typename R, typename... A, typename F, typename... Extra>
object define_as(kernel_wheels::Signature<R, A...>, handle scope, const char* name, bool is_method,
                 F function, const Extra&... extra) {
  using Bound = bound_function<typename find_guard<Extra...>::type, F, R, A...>;
  definition made(new Bound(std::move(function)), {&typeid(A)...}, typeid(R), is_method);
  (made.add(extra), ...);
  return made.finish(scope, name);
}

template <typename Self = void, typename F, typename... Extra>
object define(handle scope, const char* name, bool is_method, F function, const Extra&... extra) {
  auto plain = unbound<Self>(std::move(function));
  return define_as(kernel_wheels::SignatureOf<decltype(plain)>(), scope, name, is_method,
                   std::move(plain), extra...);
}

// C++ calls Python

class call_arguments {
 public:
  explicit call_arguments(policy how) : how_(how) {}

  template <typename T>
  void add(T&& value) {
    if constexpr (std::is_base_of_v<arg, std::decay_t<T>>) {
      add_keyword(str(value.name), to_python(value.value, how_, handle()));
    } else {
      positional_.append(to_python(std::forward<T>(value), how_, handle()));
    }
  }
  void add(unpacked values);
  void add(unpacked_keywords values);
  object call(handle function) const;

 private:
  void add_keyword(handle name, handle value);

  policy how_;
  list positional_;
  object keywords_;
};

template <typename Self>
template <return_value_policy Policy, typename... A>
object object_api<Self>::operator()(A&&... arguments) const {
  call_arguments collected(Policy);
  (collected.add(std::forward<A>(arguments)), ...);
  return collected.call(self().ptr());
}

// A reference that any thread may copy and destroy.
std::shared_ptr<PyObject> shared_reference(handle value);

template <typename R, typename... A>
class type_caster<std::function<R(A...)>> : public value_caster<std::function<R(A...)>> {
 public:
  bool load(handle source, bool implicit) {
    if (source.is_none()) return implicit && this->keep();
    return function::check_(source) &&
           this->keep([callback = shared_reference(source)](A... arguments) -> R {
             const gil_scoped_acquire gil;
             return handle(callback.get())(std::forward<A>(arguments)...).template cast<R>();
           });
  }
  static handle cast(std::function<R(A...)> value, policy how, handle) {
    return value ? define({}, "", false, std::move(value), how).release() : none().release();
  }
};

handle builtin_named(const char* name);

}  // namespace detail

class cpp_function : public function {
 public:
  cpp_function() = default;
  template <typename F, typename... Extra, std::enable_if_t<!detail::is_python<F>, int> = 0>
  explicit cpp_function(F bound, const Extra&... extra)
      : function(detail::define({}, "", false, std::move(bound), extra...)) {}
};

template <typename... A>
void print(A&&... arguments) {
  detail::builtin_named("print")(std::forward<A>(arguments)...);
}

KW_END
