find_package(yaml-cpp REQUIRED)
# yaml-cpp before 0.8 has no namespace.
if(NOT TARGET yaml-cpp::yaml-cpp)
  add_library(yaml-cpp::yaml-cpp ALIAS yaml-cpp)
endif()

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
list(FILTER sources EXCLUDE REGEX "_module\\.cpp$")
shardwave_library(trainer ${sources} "${CMAKE_CURRENT_BINARY_DIR}/kinds.cpp")
target_link_libraries(shardwave_trainer
  PUBLIC shardwave::loaders shardwave::sharder fmt::fmt nlohmann_json::nlohmann_json
  PRIVATE yaml-cpp::yaml-cpp $<LINK_ONLY:PkgConfig::hwy> ${CMAKE_DL_LIBS} LibTorch::LibTorch)

set(tensor_sources ${sources})
# The files that work with tensors share one precompiled header. These others include nothing of LibTorch.
list(FILTER sources INCLUDE REGEX "/trainer/(config|launch|loop|run|watch)/[^/]*$|_config\\.cpp$|/(registry|schedule)\\.cpp$")
set_source_files_properties(${sources} "${CMAKE_CURRENT_BINARY_DIR}/kinds.cpp" PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
target_precompile_headers(shardwave_trainer PRIVATE <shardwave/trainer/nn/aten.h>)
# The arithmetic is in LibTorch, so more optimisation here would only lengthen the build.
target_compile_options(shardwave_trainer PRIVATE $<$<CONFIG:Release>:-O1>)
# But for these kernels, which include nothing of it.
file(GLOB kernels CONFIGURE_DEPENDS nn/simd/*.cpp)
set_source_files_properties(${kernels} PROPERTIES SKIP_PRECOMPILE_HEADERS ON
  COMPILE_OPTIONS "${hwy_CFLAGS};$<$<CONFIG:Release>:-O2>")
option(SHARDWAVE_QUICK_TRAINER "Do not optimise the code that includes LibTorch, for a build that is only a check" OFF)
if(SHARDWAVE_QUICK_TRAINER)
  list(REMOVE_ITEM tensor_sources ${sources})
  list(FILTER tensor_sources EXCLUDE REGEX "/simd/")
  set_source_files_properties(${tensor_sources}
    "${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/shardwave_trainer.dir/cmake_pch.hxx.cxx" PROPERTIES COMPILE_OPTIONS -O0)
endif()

# Loaded on first use, from beside the executable. Their headers say why.
function(trainer_module name source library)
  add_library(${name} MODULE ${source})
  set_target_properties(${name} PROPERTIES
    PREFIX "" LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin" CXX_VISIBILITY_PRESET hidden)
  target_include_directories(${name} PRIVATE $<TARGET_PROPERTY:shardwave_trainer,INCLUDE_DIRECTORIES>)
  target_compile_features(${name} PRIVATE cxx_std_20)
  target_link_libraries(${name} PRIVATE ${library})
  shardwave_warnings(${name})
  add_dependencies(shardwave_trainer ${name})
endfunction()

pkg_check_modules(sentencepiece REQUIRED IMPORTED_TARGET sentencepiece)
trainer_module(shardwave-sentencepiece recipes/nar/sentencepiece_module.cpp PkgConfig::sentencepiece)

set_source_files_properties(device/gpu.cpp PROPERTIES
  COMPILE_DEFINITIONS SHARDWAVE_LIBTORCH_HAS_CUDA=${LibTorch_HAS_CUDA} SKIP_PRECOMPILE_HEADERS ON)
if(TARGET LibTorch::CUDA)
  trainer_module(shardwave-cuda device/cuda_module.cpp LibTorch::CUDA)
  target_compile_options(shardwave-cuda PRIVATE -O0)
else()
  # One that was built for another LibTorch.
  file(REMOVE "${PROJECT_BINARY_DIR}/bin/shardwave-cuda.so")
endif()
