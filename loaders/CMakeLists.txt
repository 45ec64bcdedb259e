shardwave_library(loaders)
target_link_libraries(shardwave_loaders PUBLIC shardwave::dataio PRIVATE shardwave::sharder)
