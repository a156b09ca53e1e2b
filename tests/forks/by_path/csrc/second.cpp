#include <torch/library.h>

int64_t second() { return 2; }

TORCH_LIBRARY_FRAGMENT(paths, m) { m.def("second", &second); }
