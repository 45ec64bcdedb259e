shardwave_library(sharder)
target_link_libraries(shardwave_sharder PUBLIC shardwave::dataio PRIVATE PkgConfig::flac ZLIB::ZLIB)
shardwave_quick_build(shardwave_sharder)
