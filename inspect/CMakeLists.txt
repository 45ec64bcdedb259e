# Only its C++ template is used, so nothing of it is linked.
pkg_check_modules(kissfft REQUIRED kissfft-float)

shardwave_library(inspect)
target_include_directories(shardwave_inspect SYSTEM PRIVATE ${kissfft_INCLUDE_DIRS})
target_link_libraries(shardwave_inspect
  PUBLIC shardwave::dataio shardwave::loaders
  PRIVATE shardwave::sharder PkgConfig::png PkgConfig::nettle)
shardwave_quick_build(shardwave_inspect)
