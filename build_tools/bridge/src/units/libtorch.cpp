// The bridge for abi = "libtorch", as one unit, so that torch's own headers are parsed once.
#include "../boxing.cpp"
#include "../describe.cpp"
#include "../libtorch/abi.cpp"
#include "../python/function.cpp"
#include "../python/gil.cpp"
#include "../python/operator_object.cpp"
#include "../registry.cpp"
#include "../wheel_files.cpp"
