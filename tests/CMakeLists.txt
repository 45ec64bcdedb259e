find_package(GTest REQUIRED)
include(GoogleTest)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(shardwave_test_support OBJECT ${support_sources})
target_include_directories(shardwave_test_support PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(shardwave_test_support PUBLIC shardwave::dataio GTest::gmock GTest::gtest)
shardwave_warnings(shardwave_test_support)
# Tests compile several times faster with little optimisation, and spend their time in the libraries.
target_compile_options(shardwave_test_support PRIVATE -Og)
shardwave_quick_build(shardwave_test_support HEADERS <gmock/gmock.h>)

function(shardwave_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" HEADERS_OF "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE shardwave_test_support ${arg_LIBRARIES})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")
  target_compile_options(${name} PRIVATE -Og)
  shardwave_warnings(${name})
  if(NOT arg_HEADERS_OF)
    set(arg_HEADERS_OF shardwave_test_support)
  endif()
  shardwave_quick_build(${name} HEADERS_OF ${arg_HEADERS_OF} ACROSS_FOLDERS)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
endfunction()

foreach(library dataio sharder loaders inspect)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${library}/*_test.cpp)
  shardwave_test(${library}_test SOURCES ${sources} LIBRARIES shardwave::${library} shardwave::sharder)
endforeach()

# A program of its own, since it replaces operator new.
shardwave_test(scale_test SOURCES scale/order_test.cpp scale/start_test.cpp
               LIBRARIES shardwave::loaders shardwave::sharder)

# The tests write their HDF5 files with the library itself, and choose the SIMD level.
find_package(HDF5 REQUIRED COMPONENTS C)
target_link_libraries(dataio_test PRIVATE HDF5::HDF5 PkgConfig::hwy)

# Only compiled, so that the build without FFmpeg cannot rot.
add_library(without_ffmpeg OBJECT "${PROJECT_SOURCE_DIR}/dataio/audio/ffmpeg/absent.cpp")
target_link_libraries(without_ffmpeg PRIVATE shardwave::dataio)
shardwave_warnings(without_ffmpeg)

add_subdirectory(fuzz)
if(SHARDWAVE_TRAINER)
  add_subdirectory(trainer)
endif()

foreach(name cache scale)
  add_executable(${name}_bench "${PROJECT_SOURCE_DIR}/scripts/bench/${name}.cpp")
  target_include_directories(${name}_bench PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")
  target_link_libraries(${name}_bench PRIVATE shardwave::loaders shardwave::sharder)
  shardwave_warnings(${name}_bench)
  shardwave_optimise_lightly(${name}_bench)
  shardwave_quick_build(${name}_bench)
endforeach()

if(SHARDWAVE_PYTHON)
  add_executable(dump_batches python/dump_batches.cpp)
  target_link_libraries(dump_batches PRIVATE shardwave::loaders)
  set_target_properties(dump_batches PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")
  shardwave_warnings(dump_batches)
  shardwave_optimise_lightly(dump_batches)
  shardwave_quick_build(dump_batches)
endif()
