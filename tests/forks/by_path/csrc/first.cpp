#include <torch/library.h>

int64_t first() { return 40; }

TORCH_LIBRARY_FRAGMENT(paths, m) { m.def("first", &first); }
