# A program of its own, so that the data tools start without loading LibTorch.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(shardwave-train ${sources})
target_link_libraries(shardwave-train PRIVATE shardwave::trainer shardwave::cli_shared)
shardwave_warnings(shardwave-train)
shardwave_optimise_lightly(shardwave-train)
shardwave_quick_build(shardwave-train ACROSS_FOLDERS)

# Where an installed trainer has them too.
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/share/shardwave")
file(CREATE_LINK "${PROJECT_SOURCE_DIR}/configs" "${PROJECT_BINARY_DIR}/share/shardwave/configs" SYMBOLIC)
