# What both executables print with.
shardwave_library(cli console.cpp)
add_library(shardwave_console ALIAS shardwave_cli)
target_link_libraries(shardwave_cli PUBLIC shardwave::dataio)

file(GLOB commands CONFIGURE_DEPENDS commands/*.cpp)
add_executable(shardwave main.cpp arguments.cpp human.cpp ${commands})
target_link_libraries(shardwave PRIVATE shardwave::cli shardwave::inspect shardwave::sharder CLI11::CLI11)
target_compile_definitions(shardwave PRIVATE SHARDWAVE_VERSION="${PROJECT_VERSION}")
shardwave_warnings(shardwave)

if(SHARDWAVE_TRAINER AND EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/train/CMakeLists.txt")
  add_subdirectory(train)
endif()
