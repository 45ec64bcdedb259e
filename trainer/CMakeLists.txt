find_package(yaml-cpp REQUIRED)
# yaml-cpp before 0.8 has no namespace.
if(NOT TARGET yaml-cpp::yaml-cpp)
  add_library(yaml-cpp::yaml-cpp ALIAS yaml-cpp)
endif()
# For TensorBoard's events.
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_writer.hpp REQUIRED)
pkg_check_modules(isal REQUIRED IMPORTED_TARGET libisal)

# One line for each folder in recipes/ that holds a recipe.
set(recipes
  codec
  flow
  latent_diffusion
  nar
  waveform_diffusion
)
list(TRANSFORM recipes APPEND "_recipe()")
list(JOIN recipes ", " calls)
list(JOIN recipes ";\nRecipeKind " declarations)
set(declarations "RecipeKind ${declarations};")
configure_file(recipes/kinds.cpp.in kinds.cpp @ONLY)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "_module[a-z_]*\\.cpp$")
# These include nothing of LibTorch, whose precompiled header would only slow them down.
set(plain_pattern "/trainer/(config|launch|loop|checkpoint|metrics|data|recipes|nn/simd)/[^/]*$")
set(plain_sources ${sources})
list(FILTER plain_sources INCLUDE REGEX "${plain_pattern}")
list(FILTER sources EXCLUDE REGEX "${plain_pattern}")

shardwave_library(trainer ${sources})
target_link_libraries(shardwave_trainer
  PUBLIC shardwave::loaders shardwave::sharder fmt::fmt nlohmann_json::nlohmann_json
  PRIVATE shardwave::inspect yaml-cpp::yaml-cpp PkgConfig::isal ${CMAKE_DL_LIBS} LibTorch::LibTorch)
shardwave_optimise_lightly(shardwave_trainer)
shardwave_quick_build(shardwave_trainer HEADERS <ATen/ATen.h> <ATen/Parallel.h> <torch/csrc/autograd/custom_function.h>)

add_library(shardwave_trainer_plain OBJECT ${plain_sources} "${CMAKE_CURRENT_BINARY_DIR}/kinds.cpp")
target_include_directories(shardwave_trainer_plain PRIVATE "${PROJECT_BINARY_DIR}/include/trainer")
target_include_directories(shardwave_trainer_plain SYSTEM PRIVATE "${PROTOZERO_INCLUDE_DIR}")
target_link_libraries(shardwave_trainer_plain
  PRIVATE shardwave::inspect shardwave::sharder yaml-cpp::yaml-cpp PkgConfig::isal)
shardwave_warnings(shardwave_trainer_plain)
shardwave_optimise_lightly(shardwave_trainer_plain)
shardwave_quick_build(shardwave_trainer_plain)
target_sources(shardwave_trainer PRIVATE $<TARGET_OBJECTS:shardwave_trainer_plain>)
# The only arithmetic that is not LibTorch's.
file(GLOB kernels CONFIGURE_DEPENDS nn/simd/*.cpp)
set_source_files_properties(${kernels} PROPERTIES COMPILE_OPTIONS "${hwy_CFLAGS};$<$<CONFIG:Release>:-O2>")

# Loaded on first use, from beside the executable. Their headers say why.
function(trainer_module name library)
  add_library(${name} MODULE ${ARGN})
  set_target_properties(${name} PROPERTIES
    PREFIX "" LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin" CXX_VISIBILITY_PRESET hidden)
  target_include_directories(${name} PRIVATE $<TARGET_PROPERTY:shardwave_trainer,INCLUDE_DIRECTORIES>)
  target_compile_features(${name} PRIVATE cxx_std_20)
  target_link_libraries(${name} PRIVATE ${library})
  shardwave_warnings(${name})
  add_dependencies(shardwave_trainer ${name})
endfunction()

pkg_check_modules(sentencepiece REQUIRED IMPORTED_TARGET sentencepiece)
trainer_module(shardwave-sentencepiece PkgConfig::sentencepiece recipes/nar/sentencepiece_module.cpp)

# The text that NVRTC compiles at run time: these files end to end, without their includes.
set(kernel_source "")
foreach(file prelude.cu ../../../dataio/core/random.h values.h draws.h snake.h schedule_free.h entries.cu)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS device/kernels/${file})
  file(READ device/kernels/${file} text)
  string(REGEX REPLACE "#(include|pragma once)[^\n]*" "" text "${text}")
  string(APPEND kernel_source "${text}")
endforeach()
configure_file(device/kernel_source.cpp.in kernel_source.cpp @ONLY)

if(TARGET LibTorch::CUDA)
  trainer_module(shardwave-cuda LibTorch::CUDA device/cuda_module.cpp device/cuda_module_kernels.cpp
                 "${CMAKE_CURRENT_BINARY_DIR}/kernel_source.cpp")
  shardwave_optimise_lightly(shardwave-cuda)
else()
  # One that was built for another LibTorch.
  file(REMOVE "${PROJECT_BINARY_DIR}/bin/shardwave-cuda.so")
endif()
