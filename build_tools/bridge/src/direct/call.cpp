// An eager call that goes from Python straight to the fork's function, past the dispatcher.
#include <cxxabi.h>

#include <algorithm>
#include <deque>

#include "../registry.h"
#include "conversion.h"

namespace kernel_wheels {
namespace {

constexpr size_t kMostSlots = 64;
constexpr int kTakesTupleAndDict = 0x1 | 0x2;  // METH_VARARGS | METH_KEYWORDS

// The loader keeps all of these alive.
struct Call {
  const Operator* op;
  Object dispatch;       // the ordinary way
  Object is_overridden;  // whether Python code has given the operator a kernel of its own
  Object names;          // a tuple
  Object defaults;       // a dict
  ptrdiff_t positional;
  ptrdiff_t registrations_seen = -1;
  bool overridden = false;
};

const TorchHooks* hooks_found = nullptr;
const Converter* converter = nullptr;
std::deque<Call>& calls = *new std::deque<Call>;

bool must_dispatch(Call& call, const Python& py) {
  const TorchHooks& torch = *hooks_found;
  if (torch.has_function_mode() || torch.is_profiling()) return true;
  for (uint16_t key : torch.watching_keys) {
    if (torch.includes_key(key)) return true;
  }
  if (const ptrdiff_t count = py.PySet_Size(torch.registrations); count != call.registrations_seen) {
    call.registrations_seen = count;
    call.overridden = py.says_yes(call.is_overridden);
  }
  return call.overridden;
}

bool gather(const Call& call, Object args, Object keywords, Object* values, const Python& py) {
  const ptrdiff_t given = py.PyTuple_Size(args), wanted = call.op->arguments.size();
  ptrdiff_t unused = keywords ? py.PyDict_Size(keywords) : 0;
  if (given > call.positional) return false;
  for (ptrdiff_t i = 0; i < wanted; ++i) {
    if (i < given) {
      values[i] = py.PyTuple_GetItem(args, i);
    } else if (Object name = py.PyTuple_GetItem(call.names, i);
               unused && (values[i] = py.PyDict_GetItem(keywords, name))) {
      --unused;
    } else if (!(values[i] = py.PyDict_GetItem(call.defaults, name))) {
      return false;
    }
    if (!converter->fits(values[i], call.op->arguments[i].type)) return false;
  }
  return unused == 0;
}

Object results_of(const Operator& op, const StableIValue* stack, const Python& py) {
  const size_t count = op.results.size();
  if (count == 0) return py.none();
  Object results = count == 1 ? converter->from_slot(stack[0], op.results[0]) : py.PyTuple_New(count);
  for (size_t i = 0; results && count > 1 && i < count; ++i) {
    py.PyTuple_SetItem(results, i, converter->from_slot(stack[i], op.results[i]));
  }
  if (!py.PyErr_Occurred()) return results;
  py.Py_DecRef(results);
  return nullptr;
}

// The same types as pybind, and so torch, gives them.
Object type_for(const std::exception& error, const Python& py) {
  const auto is = [&](auto* kind) { return dynamic_cast<decltype(kind)>(&error) != nullptr; };
#define KW_IS(type) is(static_cast<const type*>(nullptr))
  if (KW_IS(IndexError) || KW_IS(std::out_of_range)) return *py.PyExc_IndexError;
  if (KW_IS(ValueError) || KW_IS(std::invalid_argument) || KW_IS(std::domain_error) ||
      KW_IS(std::length_error) || KW_IS(std::range_error)) {
    return *py.PyExc_ValueError;
  }
  if (KW_IS(std::overflow_error)) return *py.PyExc_OverflowError;
  return KW_IS(std::bad_alloc) ? *py.PyExc_MemoryError : *py.PyExc_RuntimeError;
#undef KW_IS
}

Object call_directly(Object self, Object args, Object keywords) {
  const Python& py = converter->py;
  Call& call = calls[py.PyLong_AsLongLong(self)];
  const Operator& op = *call.op;
  try {
    Object values[kMostSlots];
    if (must_dispatch(call, py) || !gather(call, args, keywords, values, py)) {
      return py.PyObject_Call(call.dispatch, args, keywords);
    }
    StableIValue stack[kMostSlots];
    for (size_t i = 0; i < op.arguments.size(); ++i) {
      stack[i] = converter->to_slot(values[i], op.arguments[i].type);
    }
    const PythonLock lock{py.PyEval_SaveThread, py.PyEval_RestoreThread};
    op.call(op, stack, &lock);
    return results_of(op, stack, py);
  } catch (const std::exception& error) {
    py.PyErr_SetString(type_for(error, py), error.what());
  } catch (const __cxxabiv1::__forced_unwind&) {
    throw;  // how Python ends a daemon thread as it exits
  } catch (...) {
    py.PyErr_SetString(*py.PyExc_RuntimeError, "the operator threw what is no std::exception");
  }
  return nullptr;
}

bool is_convertible(const Operator& op) {
  const auto is_known = [](const Argument& argument) { return Converter::knows(argument.type); };
  return std::max(op.arguments.size(), op.results.size()) <= kMostSlots &&
         std::all_of(op.arguments.begin(), op.arguments.end(), is_known) &&
         std::all_of(op.results.begin(), op.results.end(), Converter::knows);
}

}  // namespace

// Called with the GIL held. Gives a Python function, or null if there can be none.
KW_EXPORT Object kernel_wheels_direct_call(const TorchHooks* hooks, size_t index, Object dispatch,
                                           Object is_overridden, Object names, Object defaults,
                                           ptrdiff_t positional) {
  static struct {
    const char* name = "direct_call";
    Object (*function)(Object, Object, Object) = call_directly;
    int flags = kTakesTupleAndDict;
    const char* doc = nullptr;
  } method;  // a PyMethodDef
  try {
    if (!converter) converter = new Converter(*(hooks_found = hooks));
    const Operator& op = registry().module.operators.at(index);
    if (!is_convertible(op)) return nullptr;
    calls.push_back({&op, dispatch, is_overridden, names, defaults, positional});
    const Python& py = converter->py;
    return py.PyCFunction_NewEx(&method, py.PyLong_FromLongLong(calls.size() - 1), nullptr);
  } catch (const std::exception&) {
    return nullptr;
  }
}

}  // namespace kernel_wheels
