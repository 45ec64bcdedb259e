cmake_minimum_required(VERSION 3.22)
project(embed_loader LANGUAGES C CXX)

# An installed shardwave if there is one, or else the checkout that this folder is in.
if(NOT TARGET shardwave::loaders)
  find_package(shardwave 0.2 QUIET)
endif()
if(NOT TARGET shardwave::loaders)
  set(SHARDWAVE_TRAINER OFF CACHE BOOL "")
  add_subdirectory(../.. shardwave EXCLUDE_FROM_ALL)
endif()

add_executable(embed_loader main.cpp)
target_link_libraries(embed_loader PRIVATE shardwave::loaders)
