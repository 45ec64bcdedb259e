# Most of a compiler's time goes into library headers and their templates. So neighbouring files are compiled as one,
# after a precompiled header.

# More would save little, and make the rebuild after a change to one file slower.
set(SHARDWAVE_FILES_IN_A_UNIT 9)

# GCC never writes the same precompiled header twice, so ccache is given a fixed sum in its place, and finds changes
# through the headers in it, which -fpch-deps lists.
function(shardwave_precompile target)
  target_precompile_headers(${target} PRIVATE ${ARGN})
  file(WRITE "${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${target}.dir/cmake_pch.hxx.gch.sum" "${ARGN}")
endfunction()

if(SHARDWAVE_UNITY)
  add_compile_options($<$<CXX_COMPILER_ID:GNU>:-fpch-deps>)
  set(source "${PROJECT_BINARY_DIR}/common_headers.cpp")
  file(CONFIGURE OUTPUT "${source}" CONTENT "")
  add_library(shardwave_common_headers OBJECT "${source}")
  target_link_libraries(shardwave_common_headers PRIVATE fmt::fmt nlohmann_json::nlohmann_json)
  set(SHARDWAVE_COMMON_HEADERS
    <algorithm> <array> <atomic> <charconv> <chrono> <cmath> <condition_variable> <deque> <filesystem> <functional>
    <map> <memory> <mutex> <numeric> <optional> <set> <span> <thread> <unordered_map> <variant> <vector>
    <fmt/format.h> <nlohmann/json.hpp>)
  shardwave_precompile(shardwave_common_headers ${SHARDWAVE_COMMON_HEADERS})
endif()

# Joins the sources that `target` has so far, folder by folder. Names in unnamed namespaces must therefore differ
# within a folder.
#   HEADERS_OF other    uses that target's precompiled header, in place of the common one
#   HEADERS <a> <b>...  precompiles these, with the common ones
#   NO_HEADERS          uses none
#   ACROSS_FOLDERS      for many folders of few files
function(shardwave_quick_build target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "ACROSS_FOLDERS;NO_HEADERS" HEADERS_OF HEADERS)
  if(NOT SHARDWAVE_UNITY)
    return()
  elseif(arg_HEADERS)
    shardwave_precompile(${target} ${SHARDWAVE_COMMON_HEADERS} ${arg_HEADERS})
  elseif(arg_HEADERS_OF)
    target_precompile_headers(${target} REUSE_FROM ${arg_HEADERS_OF})
  elseif(NOT arg_NO_HEADERS)
    target_precompile_headers(${target} REUSE_FROM shardwave_common_headers)
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  # A program would get -fPIE, with which GCC refuses a header that was precompiled for a library.
  get_target_property(type ${target} TYPE)
  if(type STREQUAL "EXECUTABLE")
    set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
    target_compile_options(${target} PRIVATE -fPIC)
  endif()
  # GCC takes an included source for a header, in which such members would be a mistake.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)

  set(folders "")
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source NORMALIZE)
    # Highway includes such a file again for each instruction set.
    file(STRINGS "${source}" includes_itself REGEX "^#include <hwy/foreach_target.h>")
    if(includes_itself)
      set_source_files_properties("${source}" PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
      continue()
    endif()
    cmake_path(GET source PARENT_PATH folder)
    if(arg_ACROSS_FOLDERS)
      set(folder "${CMAKE_CURRENT_SOURCE_DIR}")
    endif()
    file(RELATIVE_PATH folder "${PROJECT_SOURCE_DIR}" "${folder}")
    string(MAKE_C_IDENTIFIER "${folder}" folder)
    list(APPEND folders ${folder})
    list(APPEND files_in_${folder} "${source}")
  endforeach()

  list(REMOVE_DUPLICATES folders)
  foreach(folder IN LISTS folders)
    list(LENGTH files_in_${folder} count)
    math(EXPR units "(${count} + ${SHARDWAVE_FILES_IN_A_UNIT} - 1) / ${SHARDWAVE_FILES_IN_A_UNIT}")
    set(place 0)
    foreach(source IN LISTS files_in_${folder})
      math(EXPR unit "${place} * ${units} / ${count}")
      math(EXPR place "${place} + 1")
      set_source_files_properties("${source}" PROPERTIES UNITY_GROUP ${folder}_${unit})
    endforeach()
  endforeach()
endfunction()
