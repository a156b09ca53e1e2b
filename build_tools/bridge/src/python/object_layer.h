// How the rest of the bridge reaches src/objects/, which only a library with Python objects has.
#pragma once

#include <Python.h>
#include <kernel_wheels/operator.h>

#include <exception>

namespace kernel_wheels {

struct Failure;
struct Module;

struct ObjectLayer {
  // Before and after the fork's PYBIND11_MODULE block. The first returns a borrowed reference.
  PyObject* (*open_module)(const char* name, PyObject* stand_in);
  void (*close_module)(Module& contents);
  void (*add_operator)(PyObject* scope, Operator op);
  void (*add_attribute)(PyObject* scope, const char* name, const std::string& json);
  // Sets Python's error. `otherwise` is for an exception that the fork gives no class of its own.
  void (*raise)(std::exception_ptr thrown, const Failure& otherwise);
};

inline const ObjectLayer* object_layer = nullptr;

}  // namespace kernel_wheels
