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

# Loaded on first use; its header says why.
pkg_check_modules(sentencepiece REQUIRED IMPORTED_TARGET sentencepiece)
add_library(shardwave-sentencepiece MODULE recipes/nar/sentencepiece_module.cpp)
set_target_properties(shardwave-sentencepiece PROPERTIES
  PREFIX "" LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin" CXX_VISIBILITY_PRESET hidden)
target_include_directories(shardwave-sentencepiece PRIVATE $<TARGET_PROPERTY:shardwave_trainer,INCLUDE_DIRECTORIES>)
target_compile_features(shardwave-sentencepiece PRIVATE cxx_std_20)
target_link_libraries(shardwave-sentencepiece PRIVATE PkgConfig::sentencepiece)
shardwave_warnings(shardwave-sentencepiece)
add_dependencies(shardwave_trainer shardwave-sentencepiece)
