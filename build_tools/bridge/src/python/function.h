// The Python function behind each `m.def`.
#pragma once

#include <cxxabi.h>

#include "errors.h"

namespace kernel_wheels {

struct Function;

// `address` is the `__self__` of a result of kernel_wheels_make_function.
const Function& function_at(Object address);

// Takes the fields of `Arguments`. Returns the result, or null with Python's error set.
Object call_function(const Function& function, const Object* values, ptrdiff_t positional,
                     Object keywords);

template <typename Action>
C10_ALWAYS_INLINE Object result_or_raise(const Operator* op, Action action) {
  try {
    return action().release();
  } catch (const PythonError&) {
  } catch (const std::exception& error) {
    Failure(error).raise();
  } catch (const __cxxabiv1::__forced_unwind&) {
    throw;  // how Python ends a daemon thread as it exits
  } catch (...) {
    Failure(Error(str("unknown C++ exception in operator ", op ? op->name : ""))).raise();
  }
  return nullptr;
}

}  // namespace kernel_wheels
