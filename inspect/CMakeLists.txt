shardwave_library(inspect)
target_link_libraries(shardwave_inspect PUBLIC shardwave::dataio shardwave::loaders PRIVATE shardwave::sharder)
shardwave_quick_build(shardwave_inspect)
