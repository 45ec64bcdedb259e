add_library(simulated-gpu MODULE kernels.cpp module.cpp own_kernels.cpp runtime.cpp timeline.cpp)
set_target_properties(simulated-gpu PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")
target_include_directories(simulated-gpu PRIVATE $<TARGET_PROPERTY:shardwave_trainer,INCLUDE_DIRECTORIES>)
target_link_libraries(simulated-gpu PRIVATE LibTorch::LibTorch fmt::fmt)
# With -Og, GCC takes the members of an empty OptionalDeviceGuard for used.
target_compile_options(simulated-gpu PRIVATE -Og $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
shardwave_warnings(simulated-gpu)
shardwave_quick_build(simulated-gpu HEADERS_OF shardwave_trainer)

# A program of its own, since a process chooses its device once.
shardwave_test(device_test SOURCES device_test.cpp fused_test.cpp LIBRARIES shardwave::trainer LibTorch::LibTorch
               HEADERS_OF shardwave_trainer)
target_compile_definitions(device_test PRIVATE SIMULATED_GPU="$<TARGET_FILE:simulated-gpu>")
add_dependencies(device_test simulated-gpu)

add_executable(print_kernels print_kernels.cpp "${PROJECT_BINARY_DIR}/trainer/kernel_source.cpp")
set_target_properties(print_kernels PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")
target_include_directories(print_kernels PRIVATE $<TARGET_PROPERTY:shardwave_trainer,INCLUDE_DIRECTORIES>)
target_link_libraries(print_kernels PRIVATE shardwave::dataio)
shardwave_warnings(print_kernels)

add_library(slow-disk MODULE slow_disk.cpp)
set_target_properties(slow-disk PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")
shardwave_warnings(slow-disk)
