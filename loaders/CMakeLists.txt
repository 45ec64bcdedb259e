shardwave_library(loaders)
target_link_libraries(shardwave_loaders PUBLIC shardwave::dataio PRIVATE shardwave::sharder)
shardwave_quick_build(shardwave_loaders)
