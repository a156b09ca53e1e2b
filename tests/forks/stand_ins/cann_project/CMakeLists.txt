# Stands in for a fork's CANN project. It installs the same layout, and no Ascend code.
cmake_minimum_required(VERSION 3.16)
project(stand_in CXX)

find_program(BISHENG bisheng REQUIRED)
set(vendor packages/vendors/stand-in)
file(WRITE "${CMAKE_BINARY_DIR}/seen.txt" "${BISHENG}\n${CUSTOM_ASCEND_CANN_PACKAGE_PATH}\n$ENV{PATH}\n")
install(FILES "${CMAKE_BINARY_DIR}/seen.txt" DESTINATION ${vendor})

set(CMAKE_SKIP_RPATH ON)
add_library(nnopbase SHARED nnopbase.cpp)
add_library(cust_opapi SHARED op_api.cpp)
target_link_libraries(cust_opapi PRIVATE nnopbase)
install(TARGETS cust_opapi DESTINATION ${vendor}/op_api/lib)
install(TARGETS nnopbase DESTINATION ${vendor}/stand-in)

list(REMOVE_ITEM ASCEND_COMPUTE_UNIT ascend950)
foreach(soc IN LISTS ASCEND_COMPUTE_UNIT)
  install(FILES op_api.cpp RENAME kernel.o
    DESTINATION ${vendor}/op_impl/ai_core/tbe/kernel/${soc}/${ASCEND_OP_NAME})
endforeach()
