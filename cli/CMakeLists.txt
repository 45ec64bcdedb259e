find_package(CLI11 REQUIRED)

# What both executables parse and print with.
shardwave_library(cli terminal/arguments.cpp terminal/console.cpp)
target_link_libraries(shardwave_cli PUBLIC shardwave::dataio PRIVATE CLI11::CLI11)
shardwave_optimise_lightly(shardwave_cli)
shardwave_quick_build(shardwave_cli)

# What both have of the commands.
shardwave_library(cli_shared terminal/common_arguments.cpp terminal/local_ranks.cpp encode/encode_command.cpp)
target_link_libraries(shardwave_cli_shared PUBLIC shardwave::cli shardwave::inspect shardwave::sharder)
shardwave_optimise_lightly(shardwave_cli_shared)
shardwave_quick_build(shardwave_cli_shared ACROSS_FOLDERS)

file(GLOB commands CONFIGURE_DEPENDS commands/*.cpp)
add_executable(shardwave main.cpp ${commands})
target_link_libraries(shardwave PRIVATE shardwave::cli_shared)
target_compile_definitions(shardwave PRIVATE SHARDWAVE_VERSION="${PROJECT_VERSION}")
shardwave_warnings(shardwave)
shardwave_optimise_lightly(shardwave)
shardwave_quick_build(shardwave ACROSS_FOLDERS)

if(SHARDWAVE_TRAINER)
  add_subdirectory(train)
endif()
