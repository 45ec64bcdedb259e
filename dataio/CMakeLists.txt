shardwave_library(dataio)
target_link_libraries(shardwave_dataio
  PUBLIC fmt::fmt nlohmann_json::nlohmann_json TBB::tbb Threads::Threads
  PRIVATE simdjson::simdjson ZLIB::ZLIB PkgConfig::deflate PkgConfig::xxhash PkgConfig::utf8proc PkgConfig::icu
          PkgConfig::compressors PkgConfig::yaml BZip2::BZip2 ${CMAKE_DL_LIBS})

include(CheckCXXSymbolExists)
include(CMakePushCheckState)
cmake_push_check_state(RESET)
set(CMAKE_REQUIRED_LIBRARIES PkgConfig::xxhash)
check_cxx_symbol_exists(XXH3_64bits_withSeed_dispatch xxh_x86dispatch.h SHARDWAVE_XXHASH_DISPATCH)
cmake_pop_check_state()
if(SHARDWAVE_XXHASH_DISPATCH)
  set_source_files_properties(core/checksum.cpp PROPERTIES COMPILE_DEFINITIONS SHARDWAVE_XXHASH_DISPATCH)
endif()

add_subdirectory(audio)
add_subdirectory(formats)
add_subdirectory(remote)
shardwave_quick_build(shardwave_dataio)
