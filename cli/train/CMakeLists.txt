# A program of its own, so that the data tools start without loading LibTorch.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(shardwave-train ${sources} ../commands/common_arguments.cpp)
target_compile_options(shardwave-train PRIVATE $<$<CONFIG:Release>:-O1>)
target_link_libraries(shardwave-train PRIVATE shardwave::trainer shardwave::cli shardwave::inspect)
shardwave_warnings(shardwave-train)
