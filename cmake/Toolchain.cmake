# Compiler, cache and linker settings.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

find_program(SHARDWAVE_CCACHE ccache)
if(SHARDWAVE_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # The base folder lets build folders share results. The dependencies that the compiler lists save a pass of the
  # preprocessor. The rest is what precompiled headers need.
  set(CMAKE_CXX_COMPILER_LAUNCHER
      "${CMAKE_COMMAND}" -E env "CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}" CCACHE_NOHASHDIR=1 CCACHE_DEPEND=1 CCACHE_PCH_EXTSUM=1
      CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime "${SHARDWAVE_CCACHE}")
endif()

# Messages then name our sources without the checkout's place.
add_compile_options("-ffile-prefix-map=${PROJECT_SOURCE_DIR}/=")
if(SHARDWAVE_UNITY AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # By default GCC collects its garbage from 128 MB on, which a precompiled header alone exceeds.
  add_compile_options(--param=ggc-min-heapsize=1200000)
endif()

include(CheckLinkerFlag)
check_linker_flag(CXX -fuse-ld=mold SHARDWAVE_HAS_MOLD)
if(SHARDWAVE_HAS_MOLD)
  add_link_options(-fuse-ld=mold)
endif()

if(SHARDWAVE_SANITIZERS)
  add_compile_options(-fsanitize=${SHARDWAVE_SANITIZERS} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${SHARDWAVE_SANITIZERS})
endif()
