# Stands in for a fork's CANN project. It compiles nothing, and installs a real op package.
cmake_minimum_required(VERSION 3.16)
project(stand_in NONE)

find_program(BISHENG bisheng REQUIRED)
set(vendor packages/vendors/custom_transformer)
file(WRITE "${CMAKE_BINARY_DIR}/seen.txt" "${BISHENG}\n${CUSTOM_ASCEND_CANN_PACKAGE_PATH}\n$ENV{PATH}\n")
install(FILES "${CMAKE_BINARY_DIR}/seen.txt" DESTINATION ${vendor})
install(DIRECTORY "${CUSTOM_ASCEND_CANN_PACKAGE_PATH}/real_op_package/" DESTINATION ${vendor})
