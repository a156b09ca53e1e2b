// Everything that the fork binds. Python calls the library's exported functions through ctypes, so
// none of them may throw.
#pragma once

#include <kernel_wheels/module.h>
#include <kernel_wheels/registration.h>

#define KW_EXPORT extern "C" __attribute__((visibility("default")))

namespace kernel_wheels {

struct Module {
  struct PythonObject {
    std::string name;  // after its submodules, with dots
    std::string kind;
  };

  std::vector<Operator> operators;
  std::vector<std::pair<std::string, std::string>> attributes;  // name and JSON value
  std::vector<PythonObject> python_objects;
};

struct Registry {
  Module module;
  Registrations library;
};

// Runs the fork's PYBIND11_MODULE and TORCH_LIBRARY blocks, which fill the registry. A build has
// no torch, so it passes `stand_in`: a Python function that makes a placeholder from a name.
void run_blocks(const char* module, PyObject* stand_in);
Registry& registry();

// Calls the operator's function itself. Returns null if the arguments do not match.
PyObject* call_with_objects(const Operator& op, const pybind11::handle* given, bool implicit);

}  // namespace kernel_wheels
