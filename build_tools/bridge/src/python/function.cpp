// The Python function behind each `m.def`. It picks an overload and converts the arguments as
// pybind does. Then it calls the fork's function directly, or through the dispatcher if a mode, a
// tracer or the profiler must see the operator.
#include <cxxabi.h>

#include "../abi.h"
#include "../registry.h"
#include "convert.h"
#include "dispatch.h"
#include "slots.h"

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
  std::vector<Object> registration_keys;
  ptrdiff_t positional = 0;
  bool has_uint64 = false;
};

struct Function {
  std::vector<Overload> overloads;
  Object on_mismatch;  // (args, kwargs, position or -1, range or None)
};

// Fills `given` with each parameter's argument or default. Returns false if they do not match.
bool match_arguments(const Overload& overload, Object args, Object keywords, Object* given) {
  const Python& py = python();
  const ptrdiff_t count = py.PyTuple_Size(args), wanted = overload.parameters.size();
  ptrdiff_t unused = keywords ? py.PyDict_Size(keywords) : 0;
  if (count > overload.positional) return false;
  for (ptrdiff_t i = 0; i < count; ++i) given[i] = py.PyTuple_GetItem(args, i);
  for (ptrdiff_t i = count; i < wanted; ++i) {
    const auto& [name, schema_name, default_value] = overload.parameters[i];
    given[i] = nullptr;
    if (unused && !overload.op->arguments[i].positional_only) {
      given[i] = py.PyDict_GetItem(keywords, name);
      if (!given[i]) given[i] = py.PyDict_GetItem(keywords, schema_name);
    }
    unused -= given[i] != nullptr;
    if (!given[i] && !(given[i] = default_value)) return false;
  }
  return unused == 0;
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

bool needs_dispatcher() {
  if (!hooks->includes_key) return call_is_true(hooks->needs_dispatcher);
  if (hooks->has_function_mode() || hooks->is_profiling()) return true;
  for (uint16_t key : hooks->intercepting_keys) {
    if (hooks->includes_key(key)) return true;
  }
  return false;
}

bool has_generator(const Operator& op, const Ref* values) {
  for (size_t i = 0; i < op.arguments.size(); ++i) {
    const bool is_generator = op.arguments[i].type->innermost().kind == ValueType::Generator;
    if (is_generator && !is_none(values[i])) return true;
  }
  return false;
}

bool can_call_directly(const Overload& overload, const Ref* values) {
  if (!hooks->allows_direct_calls() || needs_dispatcher()) return false;
  for (Object key : overload.registration_keys) {
    if (python().PySet_Contains(hooks->registrations, key)) return false;
  }
  const std::vector<Argument>& arguments = overload.op->arguments;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (!has_only_plain_tensors(values[i], *arguments[i].type)) return false;
  }
  return true;
}

Ref call_directly(const Operator& op, const Ref* values) {
  const size_t results = op.results.size();
  SmallArray<StableIValue> slots(std::max(op.arguments.size(), results));
  StableIValue* stack = slots.get();
  for (size_t i = 0; i < op.arguments.size(); ++i) {
    stack[i] = to_slot(values[i], *op.arguments[i].type);
  }
  start_call();
  op.call(op, stack);
  if (results <= 1) return results ? from_slot(stack[0], *op.results[0]) : Ref::none();
  const Ref list = list_from_slots(stack, results, [&](size_t i) { return *op.results[i]; });
  return Ref(python().PySequence_Tuple(list));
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
  if (is_direct && !overload.has_uint64) return call_directly(*overload.op, values);
  const ScopedValue running(running_operator, overload.op);
  return is_direct ? call_directly(*overload.op, values)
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

Ref resolve_and_run(const Function& function, Object args, Object keywords) {
  const Python& py = python();
  const Overload& first = function.overloads[0];
  const bool is_overloaded = function.overloads.size() > 1;
  // A dispatch mode is forwarding the current call, whose arguments are already converted.
  if (!is_overloaded && running_operator == first.op) {
    return Ref(py.PyObject_Call(first.torch_operator, args, keywords));
  }
  ptrdiff_t mismatch = -1;
  for (const bool implicit : {false, true}) {
    if (!implicit && !is_overloaded) continue;
    for (const Overload& overload : function.overloads) {
      SmallArray<Object> given(overload.parameters.size());
      if (!match_arguments(overload, args, keywords, given.get())) continue;
      SmallArray<Ref> values(overload.parameters.size());
      mismatch = convert_all(*overload.op, given.get(), implicit, values.get());
      if (mismatch < 0) return run(overload, values.get());
    }
  }
  if (is_overloaded) mismatch = -1;
  const Ref range = mismatch < 0 ? Ref::none() : range_text(*first.op->arguments[mismatch].type);
  const Ref named = keywords ? Ref::borrowed(keywords) : Ref(py.PyDict_New());
  return call_python(function.on_mismatch, args, named, python_int(mismatch), range);
}

template <typename Action>
Object result_or_raise(const char* name, Action action) {
  try {
    return action().release();
  } catch (const PythonError&) {
  } catch (const std::exception& error) {
    Failure(error).raise();
  } catch (const __cxxabiv1::__forced_unwind&) {
    throw;  // how Python ends a daemon thread as it exits
  } catch (...) {
    Failure(Error(str("unknown C++ exception in operator ", name))).raise();
  }
  return nullptr;
}

Object call_function(Object self, Object args, Object keywords) {
  const auto& function = *static_cast<const Function*>(python().PyLong_AsVoidPtr(self));
  return result_or_raise(function.overloads[0].op->name.c_str(),
                         [&] { return resolve_and_run(function, args, keywords); });
}

Object call_torch_operator(Object self, Object args, Object keywords) {
  return result_or_raise("", [&] { return call_dispatcher(self, args, keywords); });
}

// Reads an `Overload` of runtime/_functions.py.
Overload read_overload(Object given) {
  const Python& py = python();
  const auto field = [&](const char* name) -> Object {
    return Ref(py.PyObject_GetAttrString(given, name));
  };
  const Operator& op = registry().module.operators.at(py.PyLong_AsLongLong(field("position")));
  Overload overload{&op, field("dispatch"), {}, {}};
  for (size_t i = 0; i < op.arguments.size(); ++i) {
    overload.parameters.push_back({py.PyTuple_GetItem(field("names"), i),
                                   py.PyTuple_GetItem(field("schema_names"), i),
                                   py.PyDict_GetItem(field("defaults"), python_int(i))});
    overload.positional += !op.arguments[i].keyword_only;
    overload.has_uint64 |= is_uint64(op.arguments[i].type->innermost());
  }
  for (const ValueType* result : op.results) overload.has_uint64 |= is_uint64(result->innermost());
  const Object keys = field("registration_keys");
  for (ptrdiff_t i = 0; i < py.PyTuple_Size(keys); ++i) {
    overload.registration_keys.push_back(py.PyTuple_GetItem(keys, i));
  }
  return overload;
}

}  // namespace

bool unsigned_values_wrap() { return running_operator != nullptr; }

PyObject* call_with_objects(const Operator& op, const pybind11::handle* given, bool implicit) {
  SmallArray<Object> objects(op.arguments.size());
  for (size_t i = 0; i < op.arguments.size(); ++i) objects.get()[i] = given[i].ptr();
  SmallArray<Ref> values(op.arguments.size());
  if (convert_all(op, objects.get(), implicit, values.get()) >= 0) return nullptr;
  const ScopedValue running(running_operator, &op);
  return static_cast<PyObject*>(call_directly(op, values.get()).release());
}

// The loader calls this first, before the fork's module block runs.
KW_EXPORT void kernel_wheels_register_hooks(const TorchHooks* found) { hooks = found; }

// The loader calls these three with the GIL held. Each returns a Python object or raises.
KW_EXPORT Object kernel_wheels_make_function(Object overloads, Object on_mismatch) {
  static MethodDefinition direct{"direct_call", call_function};
  static MethodDefinition dispatched{"dispatched_call", call_function};
  return result_or_raise("", [&] {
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
  static MethodDefinition method{"dispatched_call", call_torch_operator};
  return python().PyCFunction_NewEx(&method, torch_operator, nullptr);
}

// Converts the tensor to a handle and back, or returns None if a call with it could not be direct.
// The loader uses this to test direct calls on a torch version that the bridge was not tested with.
KW_EXPORT Object kernel_wheels_make_round_trip(Object tensor) {
  return result_or_raise("", [&] {
    if (needs_dispatcher() || !is_plain_tensor(tensor)) return Ref::none();
    return tensor_from_slot(to_slot(tensor, Box<at::Tensor>::type));
  });
}

}  // namespace kernel_wheels
