// The bridge for the stable ABI, as one unit. The files share their headers, so this compiles in a
// third of the time of separate units. The linker drops the functions that a library does not call.
#include "../aten/arithmetic.cpp"
#include "../aten/factories.cpp"
#include "../aten/library.cpp"
#include "../aten/parallel.cpp"
#include "../aten/tensor.cpp"
#include "../aten/values.cpp"
#include "../boxing.cpp"
#include "../describe.cpp"
#include "../python/function.cpp"
#include "../python/gil.cpp"
#include "../registry.cpp"
#include "../wheel_files.cpp"
