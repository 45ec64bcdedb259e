find_package(yaml-cpp REQUIRED)
# yaml-cpp before 0.8 has no namespace.
if(NOT TARGET yaml-cpp::yaml-cpp)
  add_library(yaml-cpp::yaml-cpp ALIAS yaml-cpp)
endif()

# Configs, run folders, launching and the loop itself. These files include nothing of LibTorch.
shardwave_library(trainer
  config/config_file.cpp
  config/settings.cpp
  config/train_config.cpp
  launch/launcher.cpp
  launch/rendezvous.cpp
  loop/train.cpp
  loop/train_data.cpp
  optim/optimizer_config.cpp
  optim/schedule.cpp
  recipes/registry.cpp
  run/checkpoints.cpp
  run/metrics_log.cpp
  run/run_folder.cpp
  run/running_means.cpp
  run/safetensors.cpp)
target_link_libraries(shardwave_trainer
  PUBLIC shardwave::loaders fmt::fmt nlohmann_json::nlohmann_json
  PRIVATE yaml-cpp::yaml-cpp LibTorch::LibTorch)

# The files that work with tensors share one precompiled header. Every folder in recipes/ is picked up.
file(GLOB recipe_sources CONFIGURE_DEPENDS recipes/*/*.cpp)
set(recipe_configs ${recipe_sources})
list(FILTER recipe_configs INCLUDE REGEX "_config\\.cpp$")
list(FILTER recipe_sources EXCLUDE REGEX "_config\\.cpp$")
get_target_property(plain_sources shardwave_trainer SOURCES)
set_source_files_properties(${plain_sources} ${recipe_configs} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
target_sources(shardwave_trainer PRIVATE
  loop/learner.cpp
  nn/arrays.cpp
  nn/layers.cpp
  nn/noise.cpp
  nn/parameters.cpp
  nn/spectral.cpp
  optim/adamw.cpp
  parallel/team.cpp
  ${recipe_configs}
  ${recipe_sources})
target_precompile_headers(shardwave_trainer PRIVATE <shardwave/trainer/nn/aten.h>)
