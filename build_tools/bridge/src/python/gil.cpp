// The GIL and reference counts, which a fork can use without any other Python object.
#include <kernel_wheels/objects/object.h>
#include <kernel_wheels/operator.h>

#include "api.h"

namespace kernel_wheels {

// Before the fork's static initialisers, which may use Python.
const Python python_functions __attribute__((init_priority(101)));

void add_reference(PyObject* object) { python().Py_IncRef(object); }

// A static py::object is destroyed after Python has exited.
void drop_reference(PyObject* object) {
  if (python().Py_IsInitialized()) python().Py_DecRef(object);
}

PyObject* python_none() { return static_cast<PyObject*>(python()._Py_NoneStruct); }

HoldGil::HoldGil() : state_(python().PyGILState_Ensure()) {}

HoldGil::~HoldGil() noexcept(false) { python().PyGILState_Release(state_); }

ReleaseGil::ReleaseGil() : thread_(python().PyEval_SaveThread()) {}

ReleaseGil::~ReleaseGil() noexcept(false) { python().PyEval_RestoreThread(thread_); }

}  // namespace kernel_wheels
