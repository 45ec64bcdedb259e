# find_package(shardwave) defines shardwave::dataio, shardwave::sharder, shardwave::loaders and shardwave::inspect.
include("${CMAKE_CURRENT_LIST_DIR}/Dependencies.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/Targets.cmake")
