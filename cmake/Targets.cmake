function(shardwave_warnings target)
  # Options are aggregates whose unnamed members keep their defaults.
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wshadow -Wnon-virtual-dtor
                                           -Wno-missing-field-initializers)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
    # GCC 12 reports overlapping copies inside std::string's operator+ (GCC bug 105329).
    target_compile_options(${target} PRIVATE -Wno-restrict)
  endif()
  if(SHARDWAVE_WERROR)
    target_compile_options(${target} PRIVATE -Werror)
  endif()
endfunction()

# For code that runs once in a command, or leaves its work to a library: more optimisation only lengthens the build.
function(shardwave_optimise_lightly target)
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
endfunction()

# Makes the current folder the library shardwave::<name>. Its headers appear as "shardwave/<name>/..." only
# to targets that link it, so an include against the direction of the design does not compile.
# Without a list of sources, it takes all below the folder.
function(shardwave_library name)
  set(target shardwave_${name})
  set(include_root "${PROJECT_BINARY_DIR}/include/${name}")
  file(MAKE_DIRECTORY "${include_root}/shardwave")
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}" "${include_root}/shardwave/${name}" SYMBOLIC)
  set(sources ${ARGN})
  if(NOT sources)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  endif()
  add_library(${target} STATIC ${sources})
  add_library(shardwave::${name} ALIAS ${target})
  target_include_directories(${target} PUBLIC "$<BUILD_INTERFACE:${include_root}>")
  target_compile_features(${target} PUBLIC cxx_std_20)
  shardwave_warnings(${target})
endfunction()
