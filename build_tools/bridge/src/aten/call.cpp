// Operators go through torch's stable dispatcher. It cannot pass a Scalar or a Generator, so a call
// with one goes through `torch.ops.aten` in Python.
#include "call.h"

#include <kernel_wheels/operator.h>

#include <algorithm>

#include "../python/slots.h"
#include "../registry.h"
#include "shortcuts.h"

namespace kernel_wheels {
namespace {

// `call` of runtime/_aten.py.
Object python_caller = nullptr;
// The running torch has these operators with another schema, or lacks them. Its dispatcher would
// misread our stack, while Python can match the arguments by name.
std::vector<std::string>* changed_schemas = nullptr;

bool is_changed(const char* schema) {
  return changed_schemas && std::count(changed_schemas->begin(), changed_schemas->end(), schema);
}

bool needs_python(const CallArgument& argument) {
  const ValueType::Kind kind = argument.type->innermost().kind;
  if (kind != ValueType::Scalar && kind != ValueType::Generator) return false;
  if (argument.type->kind != ValueType::Optional) return true;
  if (kind == ValueType::Scalar) {
    return static_cast<const std::optional<c10::Scalar>*>(argument.value)->has_value();
  }
  const auto& generator = *static_cast<const std::optional<at::Generator>*>(argument.value);
  return generator && generator->defined();
}

void require_python(const char* name) {
  if (!python_caller) {
    fail(name,
         " goes through Python, so a static initialiser cannot call it, nor can the module's "
         "block while the wheel is built. Call it from a function instead.");
  }
  // The thread that started this one may hold the GIL and wait for it.
  static const auto thread_state = Python::find<void*()>("PyGILState_GetThisThreadState");
  if (!this_thread().is_dispatched && !thread_state()) {
    fail(name,
         " goes through Python, so calling it in a thread that C++ started could deadlock. "
         "Release the GIL in the calling thread and acquire it in this one, or use the "
         "libtorch ABI.");
  }
  hooks->require_tensor_conversion();
}

// In the order of runtime/_aten.py.
[[noreturn]] void fail_as(long long error_class, std::string_view message) {
  if (error_class == 0) fail<IndexError>(message);
  if (error_class == 1) fail<ValueError>(message);
  if (error_class == 2) fail<TypeError>(message);
  if (error_class == 3) fail<NotImplementedError>(message);
  if (error_class == 4) fail<OutOfMemoryError>(message);
  fail(message);
}

void box_all(CallArguments arguments, StableIValue* stack) {
  for (const CallArgument& argument : arguments) {
    const bool is_absent =
        argument.type->innermost().kind == ValueType::Generator && !needs_python(argument);
    *stack++ = is_absent ? 0 : argument.box(argument.value);
  }
}

void call_through_python(const Callee& callee, CallArguments arguments, ResultTypes results,
                         StableIValue* stack) {
  require_python(callee.name);
  const Python& py = python();
  const HoldGil gil;
  box_all(arguments, stack);
  const Ref given = list_from_slots(stack, arguments.size(),
                                    [&](size_t i) { return *arguments.begin()[i].type; });
  const Ref outcome =
      call_python(python_caller, python_text(callee.schema ? callee.schema : callee.name), given);
  invalidate_cached_shapes();
  if (type_of(outcome) == py.PyTuple_Type) {
    fail_as(py.PyLong_AsLongLong(py.PyTuple_GetItem(outcome, 0)),
            text_of(py.PyTuple_GetItem(outcome, 1)));
  }
  for (size_t i = 0; i < results.size(); ++i) {
    stack[i] = to_slot(py.PyList_GetItem(outcome, i), *results.begin()[i]);
  }
}

}  // namespace

void call_boxed(const Callee& callee, CallArguments arguments, ResultTypes results,
                StableIValue* stack) {
  TORCH_INTERNAL_ASSERT(arguments.size() <= kMaxSlots);
  const auto is_scalar = [](const ValueType* type) { return type->kind == ValueType::Scalar; };
  if (!callee.schema || is_changed(callee.schema) ||
      std::any_of(arguments.begin(), arguments.end(), needs_python) ||
      std::any_of(results.begin(), results.end(), is_scalar)) {
    return call_through_python(callee, arguments, results, stack);
  }
  box_all(arguments, stack);
  const AOTITorchError status =
      torch_call_dispatcher(callee.name, callee.overload, stack, TORCH_TARGET_VERSION);
  invalidate_cached_shapes();
  check_shim(status, callee.name);
}

StableIValue scalar_to_slot(Object object) {
  const Python& py = python();
  const auto part = [&](const char* name) {
    return py.PyFloat_AsDouble(Ref(py.PyObject_GetAttrString(object, name)));
  };
  c10::Scalar number;
  if (type_of(object) == py.PyBool_Type) {
    number = py.PyObject_IsTrue(object) > 0;
  } else if (py.PyIndex_Check(object)) {
    number = part("real") > 0 ? c10::Scalar(py.PyLong_AsUnsignedLongLong(object))
                              : c10::Scalar(py.PyLong_AsLongLong(object));
  } else if (type_of(object) == py.PyFloat_Type) {
    number = py.PyFloat_AsDouble(object);
  } else {
    number = c10::complex<double>(part("real"), part("imag"));
  }
  return Box<ScalarSlot>::box(number);
}

Ref scalar_from_slot(StableIValue slot) {
  const Python& py = python();
  Unboxing unused;
  const c10::Scalar number = Box<ScalarSlot>::unbox(slot, unused);
  if (number.isBoolean()) return Ref(py.PyBool_FromLong(number.toBool()));
  if (number.isFloatingPoint()) return Ref(py.PyFloat_FromDouble(number.toDouble()));
  if (number.type() == c10::kLong) return python_int(number.toLong());
  if (!number.isComplex()) return Ref(py.PyLong_FromUnsignedLongLong(ScalarBits::of(number)));
  static const auto make_complex = Python::find<Object(double, double)>("PyComplex_FromDoubles");
  return Ref(make_complex(number.toComplexDouble().real(), number.toComplexDouble().imag()));
}

// The loader calls this with the GIL held, before the fork's module block runs.
KW_EXPORT void kernel_wheels_register_aten(Object caller, const char* const* changed,
                                           size_t count) {
  python_caller = Ref::borrowed(caller).release();
  if (count) changed_schemas = new std::vector<std::string>(changed, changed + count);
}

}  // namespace kernel_wheels

#include <kernel_wheels/generated/core_definitions.inc>
