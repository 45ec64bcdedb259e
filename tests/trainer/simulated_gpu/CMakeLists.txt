add_library(simulated-gpu MODULE kernels.cpp module.cpp runtime.cpp timeline.cpp)
set_target_properties(simulated-gpu PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")
target_include_directories(simulated-gpu PRIVATE $<TARGET_PROPERTY:shardwave_trainer,INCLUDE_DIRECTORIES>)
target_link_libraries(simulated-gpu PRIVATE LibTorch::LibTorch)
target_compile_options(simulated-gpu PRIVATE -O0)
shardwave_warnings(simulated-gpu)

# A program of its own, since a process chooses its device once.
shardwave_test(device_test SOURCES device_test.cpp LIBRARIES shardwave::trainer LibTorch::LibTorch)
target_compile_definitions(device_test PRIVATE SIMULATED_GPU="$<TARGET_FILE:simulated-gpu>")
add_dependencies(device_test simulated-gpu)
