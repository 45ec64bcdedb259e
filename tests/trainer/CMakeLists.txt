file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cpp)
list(FILTER sources EXCLUDE REGEX "/simulated_gpu/")
shardwave_test(trainer_test SOURCES ${sources} LIBRARIES shardwave::trainer LibTorch::LibTorch
               HEADERS_OF shardwave_trainer)

add_subdirectory(simulated_gpu)

# Only compiled, so that the example of a recipe cannot rot.
file(GLOB example "${PROJECT_SOURCE_DIR}/examples/predictor/*.cpp")
add_library(example_recipe OBJECT ${example})
target_link_libraries(example_recipe PRIVATE shardwave::trainer LibTorch::LibTorch)
target_compile_options(example_recipe PRIVATE -Og)
shardwave_warnings(example_recipe)
shardwave_quick_build(example_recipe HEADERS_OF shardwave_trainer)
