// With abi = "libtorch": torch's real C++ API, and the bridge's pybind.
#pragma once
#include <torch/all.h>
#include <torch/python.h>
