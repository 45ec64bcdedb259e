shardwave_library(dataio)
target_link_libraries(shardwave_dataio
  PUBLIC fmt::fmt nlohmann_json::nlohmann_json TBB::tbb Threads::Threads
  PRIVATE simdjson::simdjson ZLIB::ZLIB PkgConfig::deflate PkgConfig::xxhash)
add_subdirectory(audio)
add_subdirectory(hdf5)
add_subdirectory(remote)
