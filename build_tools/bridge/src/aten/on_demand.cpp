// The ATen functions outside the core that a library calls. When the linker misses some, the build
// names them in aten_calls.inc and links again.
#include "aten_calls.inc"

#ifdef KW_ON_DEMAND
#include "call.h"
// Not sorted: it needs the macros of call.h.
#include <kernel_wheels/generated/on_demand_definitions.inc>
#endif
