#include <kernel_wheels/operator.h>

#include "api.h"

namespace kernel_wheels {

HoldGil::HoldGil() : state_(python().PyGILState_Ensure()) {}

HoldGil::~HoldGil() noexcept(false) { python().PyGILState_Release(state_); }

ReleaseGil::ReleaseGil() : thread_(python().PyEval_SaveThread()) {}

ReleaseGil::~ReleaseGil() noexcept(false) { python().PyEval_RestoreThread(thread_); }

}  // namespace kernel_wheels
