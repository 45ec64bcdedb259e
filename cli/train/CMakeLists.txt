# A program of its own, so that the data tools start without loading LibTorch.
add_executable(shardwave-train main.cpp report.cpp)
target_link_libraries(shardwave-train PRIVATE shardwave::trainer shardwave::cli)
shardwave_warnings(shardwave-train)
