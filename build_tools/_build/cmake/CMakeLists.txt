# Builds any recipe. Everything particular to one is read from plan.json.
cmake_minimum_required(VERSION 3.28)

file(READ plan.json plan)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS plan.json)
foreach(key IN ITEMS all_objects libraries bridge_objects torch_stubs
    page_size link_folders link_options link_libraries)
  string(JSON ${key} GET "${plan}" ${key})
endforeach()

set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_SKIP_RPATH ON)
project(kernel_wheel LANGUAGES CXX)
set(CMAKE_CXX_FLAGS_RELEASE "")
if(page_size)
  add_link_options(LINKER:-z,max-page-size=${page_size})
endif()

# Sets `indices` to the positions of the JSON array in the named variable.
macro(positions_in array)
  string(JSON count LENGTH "${${array}}")
  math(EXPR last "${count} - 1")
  set(indices "")
  if(count)
    set(indices RANGE ${last})
  endif()
endmacro()

# The build runs the compilers itself, while this project is configured. CMake's own languages would
# give a source one set of flags, name it by its absolute path, and need each vendor's whole SDK.
add_custom_command(OUTPUT never_written
  COMMAND "${CMAKE_COMMAND}" -P "${CMAKE_SOURCE_DIR}/wait_for_steps.cmake"
  COMMENT "Waiting for the compilers" VERBATIM)
add_custom_command(OUTPUT ${all_objects} DEPENDS never_written)
# An archive, so that a library takes only the parts that it calls.
add_library(bridge STATIC ${bridge_objects})
set_target_properties(bridge PROPERTIES LINKER_LANGUAGE CXX)

# Stub libraries that give the linker the right sonames and nothing but the allowed symbols.
foreach(name IN LISTS torch_stubs)
  add_library(${name} SHARED bridge/stubs/torch_symbols.cpp)
  target_include_directories(${name} PRIVATE generated)
  target_compile_definitions(${name} PRIVATE KW_SYMBOL_LIST="${name}.inc")
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY stubs)
endforeach()
if(TARGET torch_cpu)
  target_sources(torch_cpu PRIVATE bridge/stubs/torch_recorder.cpp)
endif()

add_library(exception_state SHARED bridge/stubs/exception_state.cpp)
set_target_properties(exception_state PROPERTIES NO_SONAME ON)
target_link_options(exception_state PRIVATE -nostdlib LINKER:-soname,libstdc++.so.6
  "LINKER:--version-script=${CMAKE_SOURCE_DIR}/bridge/stubs/exception_state.map")

positions_in(libraries)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME libraries)
foreach(index ${indices})
  foreach(key IN ITEMS file destination objects archives module name module_file)
    string(JSON ${key} GET "${libraries}" ${index} ${key})
  endforeach()
  set(library kernels_${index})
  add_library(${library} MODULE ${objects})
  set_target_properties(${library} PROPERTIES
    OUTPUT_NAME "${file}" PREFIX "" SUFFIX "" LINKER_LANGUAGE CXX
    LINK_DEPENDS "${CMAKE_SOURCE_DIR}/bridge/exports.map")
  target_link_directories(${library} PRIVATE ${link_folders})
  list(TRANSFORM archives PREPEND "${CMAKE_SOURCE_DIR}/")
  target_link_libraries(${library} PRIVATE
    -Wl,--start-group ${archives} -Wl,--end-group
    bridge ${torch_stubs} ${link_libraries}
    bridge # again, for a static library that calls the CUDA driver
    -ldl -lpthread -lrt
    # Only the static libstdc++, later on the line, refers to it.
    -Wl,--no-as-needed exception_state -Wl,--as-needed)
  target_link_options(${library} PRIVATE
    -static-libstdc++ ${link_options}
    LINKER:--undefined=kernel_wheels_describe,--undefined=kernel_wheels_register
    LINKER:--no-undefined,--no-demangle,--as-needed,--gc-sections,-z,noexecstack
    "LINKER:--version-script=${CMAKE_SOURCE_DIR}/bridge/exports.map")
  install(TARGETS ${library} LIBRARY DESTINATION "${destination}")

  # Python's finders take the one in the package. A search by file name takes the one beside it.
  if(module_file)
    add_library(file_${index} MODULE bridge/stubs/module_file.cpp)
    target_compile_features(file_${index} PRIVATE cxx_std_17)
    target_compile_options(file_${index} PRIVATE -Os -fno-exceptions -fvisibility=hidden)
    target_compile_definitions(file_${index} PRIVATE KW_MODULE="${module}" KW_NAME=${name})
    target_link_libraries(file_${index} PRIVATE -ldl)
    target_link_options(file_${index} PRIVATE -s LINKER:--no-undefined,--as-needed,-z,noexecstack)
    install(PROGRAMS $<TARGET_FILE:file_${index}> DESTINATION "${destination}" RENAME __init__.so)
    install(PROGRAMS $<TARGET_FILE:file_${index}> DESTINATION "${destination}/.." RENAME "${module_file}")
  endif()
endforeach()

install(DIRECTORY wheel/ DESTINATION . USE_SOURCE_PERMISSIONS COMPONENT files)
