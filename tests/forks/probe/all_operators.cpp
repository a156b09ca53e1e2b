#include "operators.h"

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("call_operator", &call_operator); }
