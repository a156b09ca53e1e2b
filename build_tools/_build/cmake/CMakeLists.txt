# Builds any recipe. Everything particular to one is read from plan.json.
cmake_minimum_required(VERSION 3.28)

file(READ plan.json plan)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS plan.json)
foreach(key IN ITEMS library destination languages bridge_sources bridge_flags torch_libraries
                     link_folders link_libraries hip_clang)
  string(JSON ${key} GET "${plan}" ${key})
endforeach()

# Each unit carries its own flags and archs, so CMake must add none.
set(CMAKE_CUDA_ARCHITECTURES OFF)
set(CMAKE_CUDA_RUNTIME_LIBRARY None)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_SKIP_RPATH ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
project(kernel_wheel LANGUAGES ${languages})
foreach(language IN LISTS languages)
  set(CMAKE_${language}_FLAGS_RELEASE "")
endforeach()

# Device compilers name a unit's private symbols after its full path, unless given a unit_id.
add_library(kernels MODULE)
string(JSON group_count LENGTH "${plan}" groups)
math(EXPR last_group "${group_count} - 1")
foreach(index RANGE ${last_group})
  foreach(key IN ITEMS sources language flags)
    string(JSON ${key} GET "${plan}" groups ${index} ${key})
  endforeach()
  if(language STREQUAL "HIP")
    # CMake's own HIP language needs a ROCm installation.
    foreach(source IN LISTS sources)
      string(REGEX REPLACE "[ %]" "_" object "hip.dir/${source}.o")
      string(MD5 unit_id "${source}")
      add_custom_command(OUTPUT "${object}"
        COMMAND "${hip_clang}" ${flags} -cuid=${unit_id} -MD -MF "${object}.d"
                -c "${CMAKE_SOURCE_DIR}/${source}" -o "${object}"
        DEPENDS "${source}" DEPFILE "${object}.d" COMMENT "Building HIP object ${object}" VERBATIM)
      target_sources(kernels PRIVATE "${CMAKE_BINARY_DIR}/${object}")
    endforeach()
  else()
    target_sources(kernels PRIVATE ${sources})
    set_source_files_properties(${sources} PROPERTIES LANGUAGE ${language} COMPILE_OPTIONS "${flags}")
  endif()
  if(language STREQUAL "CUDA")
    foreach(source IN LISTS sources)
      string(MD5 unit_id "${source}")
      set_property(SOURCE "${source}" APPEND PROPERTY COMPILE_OPTIONS
        -Xcudafe=--orig_src_path_name=${unit_id} -Xcicc=--orig_src_path_name=${unit_id})
    endforeach()
  endif()
endforeach()

target_sources(kernels PRIVATE ${bridge_sources})
set_source_files_properties(${bridge_sources} PROPERTIES COMPILE_OPTIONS "${bridge_flags}")

# Stand-ins that give the linker the right sonames and nothing but the allowed symbols.
foreach(name IN LISTS torch_libraries)
  add_library(${name} SHARED bridge/stubs/torch_symbols.cpp)
  target_include_directories(${name} PRIVATE generated)
  target_compile_definitions(${name} PRIVATE KW_SYMBOL_LIST="${name}.inc")
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY stubs)
endforeach()
target_sources(torch_cpu PRIVATE bridge/stubs/torch_recorder.cpp)

add_library(exception_state SHARED bridge/stubs/exception_state.cpp)
set_target_properties(exception_state PROPERTIES NO_SONAME ON)
target_link_options(exception_state PRIVATE -nostdlib LINKER:-soname,libstdc++.so.6
  "LINKER:--version-script=${CMAKE_SOURCE_DIR}/bridge/stubs/exception_state.map")

set_target_properties(kernels PROPERTIES
  OUTPUT_NAME "${library}" PREFIX "" SUFFIX "" LINKER_LANGUAGE CXX
  LINK_DEPENDS "${CMAKE_SOURCE_DIR}/bridge/exports.map")
target_link_directories(kernels PRIVATE ${link_folders})
target_link_libraries(kernels PRIVATE
  ${torch_libraries} ${link_libraries} -ldl -lpthread -lrt
  # Only the static libstdc++, later on the line, refers to it.
  -Wl,--no-as-needed exception_state -Wl,--as-needed)
target_link_options(kernels PRIVATE
  -static-libstdc++
  LINKER:--no-undefined,--no-demangle,--as-needed,--gc-sections,-z,noexecstack
  "LINKER:--version-script=${CMAKE_SOURCE_DIR}/bridge/exports.map")

install(TARGETS kernels LIBRARY DESTINATION "${destination}")
install(DIRECTORY wheel/ DESTINATION .)
