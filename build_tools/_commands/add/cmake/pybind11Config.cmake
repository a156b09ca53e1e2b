# A stub of pybind11's CMake package.
foreach(name IN ITEMS module headers pybind11 lto)
  if(NOT TARGET pybind11::${name})
    add_library(pybind11::${name} INTERFACE IMPORTED GLOBAL)
  endif()
endforeach()

function(pybind11_add_module name)
  cmake_parse_arguments(given "MODULE;SHARED;NO_EXTRAS;THIN_LTO;OPT_SIZE;SYSTEM" "" "" ${ARGN})
  add_library(${name} MODULE ${given_UNPARSED_ARGUMENTS})
endfunction()
