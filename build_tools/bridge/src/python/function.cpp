// The Python function behind each `m.def`. It picks an overload and converts the arguments as
// pybind does. Then it calls the fork's function directly, or through the dispatcher if a mode, a
// tracer or the profiler must see the operator.
#include "function.h"

#include "../abi.h"
#include "../registry.h"
#include "direct.h"
#include "dispatch.h"

namespace kernel_wheels {
namespace {

// Overload and Function borrow their Python objects. runtime/_functions.py keeps them alive.
struct Overload {
  struct Parameter {
    Object name;         // from py::arg
    Object schema_name;  // used by dispatch modes and compiled code
    Object default_value;
  };

  const Operator* op;
  Object torch_operator;
  std::vector<Parameter> parameters;
  Object has_user_kernel;      // (): see runtime/_kernel_watch.py
  const bool* reasons_to_ask;  // two
  ptrdiff_t positional = 0;
  ptrdiff_t count_if_complete = -1;  // `positional`, if that is all parameters
  bool has_uint64 = false;
};

}  // namespace

struct Function {
  std::vector<Overload> overloads;
  Object on_mismatch;  // (args, kwargs, position or -1, range or None)
};

namespace {

// The position of the parameter with this name, or -1. Names are nearly always interned.
ptrdiff_t find_parameter(const Overload& overload, ptrdiff_t first, Object keyword) {
  const auto find = [&](auto has_name) {
    for (size_t i = first; i < overload.parameters.size(); ++i) {
      if (has_name(overload.parameters[i]) && !overload.op->arguments[i].positional_only) {
        return static_cast<ptrdiff_t>(i);
      }
    }
    return ptrdiff_t{-1};
  };
  const auto equals = [&](Object name) { return python().PyUnicode_Compare(name, keyword) == 0; };
  ptrdiff_t found = find([&](const auto& parameter) { return parameter.name == keyword; });
  if (found < 0) found = find([&](const auto& parameter) { return equals(parameter.name); });
  if (found < 0) found = find([&](const auto& parameter) { return equals(parameter.schema_name); });
  return found;
}

// Fills `given` with each parameter's argument or default. Returns false if they do not match.
C10_ALWAYS_INLINE bool match_arguments(const Overload& overload, const Arguments& call,
                                       Object* given) {
  const Python& py = python();
  const ptrdiff_t count = call.positional, wanted = overload.parameters.size();
  if (count > overload.positional) return false;
  for (ptrdiff_t i = 0; i < wanted; ++i) given[i] = i < count ? call.values[i] : nullptr;
  const ptrdiff_t keywords = call.keywords ? py.PyTuple_Size(call.keywords) : 0;
  for (ptrdiff_t k = 0; k < keywords; ++k) {
    const ptrdiff_t i = find_parameter(overload, count, py.PyTuple_GetItem(call.keywords, k));
    if (i < 0 || given[i]) return false;
    given[i] = call.values[count + k];
  }
  for (ptrdiff_t i = count; i < wanted; ++i) {
    if (!given[i] && !(given[i] = overload.parameters[i].default_value)) return false;
  }
  return true;
}

C10_ALWAYS_INLINE bool are_all_ready(const Operator& op, const Object* given, bool implicit) {
  for (const Argument& argument : op.arguments) {
    const Object object = *given++;
    if (!is_ready(object, argument.type, implicit && argument.converts)) return false;
    if (!argument.accepts_none && is_none(object)) return false;
  }
  return true;
}

// Returns the position of the first argument that does not match, or -1.
ptrdiff_t convert_all(const Operator& op, const Object* given, bool implicit, Ref* values) {
  for (size_t i = 0; i < op.arguments.size(); ++i) {
    const Argument& argument = op.arguments[i];
    if (!argument.accepts_none && is_none(given[i])) return i;
    values[i] = convert(given[i], *argument.type, implicit && argument.converts);
    if (!values[i]) return i;
  }
  return -1;
}

bool has_generator(const Operator& op, const Ref* values) {
  for (size_t i = 0; i < op.arguments.size(); ++i) {
    const bool is_generator = op.arguments[i].type->innermost().kind == ValueType::Generator;
    if (is_generator && !is_none(values[i])) return true;
  }
  return false;
}

C10_ALWAYS_INLINE bool is_unobserved(ThreadState& thread, const Overload& overload) {
  if (needs_dispatcher(thread)) return false;
  const bool must_ask = overload.reasons_to_ask[0] | overload.reasons_to_ask[1];
  return C10_LIKELY(!must_ask) || !call_is_true(overload.has_user_kernel);
}

// Whether `given` can go to `run_directly` as it is.
C10_ALWAYS_INLINE bool is_ready_call(ThreadState& thread, const Overload& overload,
                                     const Object* given, bool implicit) {
  return is_unobserved(thread, overload) && are_all_ready(*overload.op, given, implicit);
}

C10_ALWAYS_INLINE Ref run_directly(ThreadState& thread, const Overload& overload,
                                   const Object* values) {
  const ScopedValue running(thread.running_operator,
                            overload.has_uint64 ? overload.op : thread.running_operator);
  return call_directly(thread, *overload.op, values);
}

bool can_call_directly(const Overload& overload, const Ref* values) {
  if (!is_unobserved(this_thread(), overload)) return false;
  const std::vector<Argument>& arguments = overload.op->arguments;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (!has_only_plain_tensors(values[i], *arguments[i].type)) return false;
  }
  return true;
}

Ref call_with_converted(const Operator& op, const Ref* values) {
  SmallArray<Object> objects(op.arguments.size());
  std::copy_n(values, op.arguments.size(), objects.get());
  return call_directly(this_thread(), op, objects.get());
}

Ref call_through_dispatcher(const Overload& overload, const Ref* values) {
  const Python& py = python();
  const Operator& op = *overload.op;
  const Ref args(py.PyTuple_New(overload.positional)), keywords(py.PyDict_New());
  for (size_t i = 0; i < op.arguments.size(); ++i) {
    Ref value = to_dispatcher(op, values[i], *op.arguments[i].type);
    if (!op.arguments[i].keyword_only) {
      py.PyTuple_SetItem(args, i, value.release());
    } else if (py.PyDict_SetItem(keywords, overload.parameters[i].schema_name, value) != 0) {
      throw PythonError();
    }
  }
  return results_from_dispatcher(op, call_dispatcher(overload.torch_operator, args, keywords));
}

Ref run(const Overload& overload, const Ref* values) {
  bool is_direct = can_call_directly(overload, values);
  if (!is_direct && has_generator(*overload.op, values)) {
    hooks->require_tensor_conversion();
    is_direct = true;
  }
  if (is_direct && !overload.has_uint64) return call_with_converted(*overload.op, values);
  const ScopedValue running(this_thread().running_operator, overload.op);
  return is_direct ? call_with_converted(*overload.op, values)
                   : call_through_dispatcher(overload, values);
}

// "LOW to HIGH" for a type that contains integers, or else None.
Ref range_text(const ValueType& type) {
  const ValueType& inner = type.innermost();
  if (inner.kind != ValueType::Signed && inner.kind != ValueType::Unsigned) return Ref::none();
  const uint64_t high = max_value_of(inner);
  const int64_t low = inner.kind == ValueType::Signed ? static_cast<int64_t>(~high) : 0;
  return python_text(str(low, " to ", high));
}

__attribute__((noinline)) Ref resolve_and_run(const Function& function, const Arguments& call) {
  const Overload& first = function.overloads[0];
  const bool is_overloaded = function.overloads.size() > 1;
  // A dispatch mode is forwarding the current call, whose arguments are already converted.
  if (!is_overloaded && this_thread().running_operator == first.op) {
    return forward_call(first.torch_operator, call);
  }
  ptrdiff_t mismatch = -1;
  for (const bool implicit : {false, true}) {
    if (!implicit && !is_overloaded) continue;
    for (const Overload& overload : function.overloads) {
      SmallArray<Object> given(overload.parameters.size());
      if (!match_arguments(overload, call, given.get())) continue;
      ThreadState& thread = this_thread();
      if (is_ready_call(thread, overload, given.get(), implicit)) {
        return run_directly(thread, overload, given.get());
      }
      SmallArray<Ref> values(overload.parameters.size());
      mismatch = convert_all(*overload.op, given.get(), implicit, values.get());
      if (mismatch < 0) return run(overload, values.get());
    }
  }
  if (is_overloaded) mismatch = -1;
  const Ref range = mismatch < 0 ? Ref::none() : range_text(*first.op->arguments[mismatch].type);
  return call_python(function.on_mismatch, positional_tuple(call), keyword_dict(call),
                     python_int(mismatch), range);
}

// The usual call has a shorter way: it fits the first overload, and needs no conversion.
C10_ALWAYS_INLINE Ref run_function(const Function& function, const Arguments& call) {
  const Overload& first = function.overloads[0];
  ThreadState& thread = this_thread();
  const bool is_complete = !call.keywords && call.positional == first.count_if_complete;
  SmallArray<Object> filled(is_complete ? 0 : first.parameters.size());
  const Object* given = is_complete ? call.values : filled.get();
  if ((is_complete || match_arguments(first, call, filled.get())) &&
      thread.running_operator != first.op &&
      is_ready_call(thread, first, given, function.overloads.size() == 1)) {
    return run_directly(thread, first, given);
  }
  return resolve_and_run(function, call);
}

Object call_builtin(Object self, const Object* values, ptrdiff_t positional, Object keywords) {
  return call_function(function_at(self), values, positional, keywords);
}

Object call_wrapper(Object self, const Object* values, ptrdiff_t positional, Object keywords) {
  const Arguments call{values, positional, keywords};
  return result_or_raise(
      nullptr, [&] { return call_dispatcher(self, positional_tuple(call), keyword_dict(call)); });
}

// Reads a `_Route` of runtime/_functions.py.
Overload read_overload(Object route) {
  const Python& py = python();
  const Object given = py.PyTuple_GetItem(route, 0);
  const auto field = [&](const char* name) -> Object {
    return Ref(py.PyObject_GetAttrString(given, name));
  };
  const Operator& op = registry().module.operators.at(py.PyLong_AsLongLong(field("position")));
  Overload overload{&op,
                    py.PyTuple_GetItem(route, 1),
                    {},
                    field("has_user_kernel"),
                    static_cast<const bool*>(py.PyLong_AsVoidPtr(field("reasons_to_ask")))};
  for (size_t i = 0; i < op.arguments.size(); ++i) {
    overload.parameters.push_back({py.PyTuple_GetItem(field("names"), i),
                                   py.PyTuple_GetItem(field("schema_names"), i),
                                   py.PyDict_GetItem(field("defaults"), python_int(i))});
    overload.positional += !op.arguments[i].keyword_only;
    overload.has_uint64 |= is_uint64(op.arguments[i].type->innermost());
  }
  for (const ValueType* result : op.results) overload.has_uint64 |= is_uint64(result->innermost());
  if (static_cast<size_t>(overload.positional) == op.arguments.size()) {
    overload.count_if_complete = overload.positional;
  }
  return overload;
}

}  // namespace

Object call_function(const Function& function, const Object* values, ptrdiff_t positional,
                     Object keywords) {
  return result_or_raise(function.overloads[0].op,
                         [&] { return run_function(function, {values, positional, keywords}); });
}

const Function& function_at(Object address) {
  return *static_cast<const Function*>(python().PyLong_AsVoidPtr(address));
}

bool unsigned_values_wrap() { return this_thread().running_operator != nullptr; }

PyObject* call_with_objects(const Operator& op, const pybind11::handle* given, bool implicit) {
  SmallArray<Object> objects(op.arguments.size());
  for (size_t i = 0; i < op.arguments.size(); ++i) objects.get()[i] = given[i].ptr();
  SmallArray<Ref> values(op.arguments.size());
  if (convert_all(op, objects.get(), implicit, values.get()) >= 0) return nullptr;
  const ScopedValue running(this_thread().running_operator, &op);
  return static_cast<PyObject*>(call_with_converted(op, values.get()).release());
}

// The loader calls this first, before the fork's module block runs.
KW_EXPORT void kernel_wheels_register_hooks(const TorchHooks* found) { hooks = found; }

// The loader calls these with the GIL held. Each returns a Python object or raises.
KW_EXPORT Object kernel_wheels_make_function(Object overloads, Object on_mismatch) {
  static FastMethodDefinition direct{"direct_call", call_builtin};
  static FastMethodDefinition dispatched{"dispatched_call", call_builtin};
  return result_or_raise(nullptr, [&] {
    const Python& py = python();
    auto* function = new Function{{}, on_mismatch};  // like an operator, it is never freed
    for (ptrdiff_t i = 0; i < py.PyTuple_Size(overloads); ++i) {
      function->overloads.push_back(read_overload(py.PyTuple_GetItem(overloads, i)));
    }
    return Ref(py.PyCFunction_NewEx(hooks->allows_direct_calls() ? &direct : &dispatched,
                                    Ref(py.PyLong_FromVoidPtr(function)), nullptr));
  });
}

// Wraps a TORCH_LIBRARY operator so that it raises the same exception classes as with libtorch.
KW_EXPORT Object kernel_wheels_make_wrapper(Object torch_operator) {
  static FastMethodDefinition method{"dispatched_call", call_wrapper};
  return python().PyCFunction_NewEx(&method, torch_operator, nullptr);
}

// Converts the tensor to a handle and back, or returns None if a call with it could not be direct.
// The loader uses this to test direct calls on a torch version that the bridge was not tested with.
KW_EXPORT Object kernel_wheels_make_round_trip(Object tensor) {
  return result_or_raise(nullptr, [&] {
    if (needs_dispatcher(this_thread()) || !is_plain_tensor(tensor)) return Ref::none();
    return tensor_from_slot(to_slot(tensor, Box<at::Tensor>::type));
  });
}

}  // namespace kernel_wheels
