# For a fork that would download pybind11, which the bridge replaces.
include("${CMAKE_CURRENT_LIST_DIR}/../pybind11Config.cmake")
