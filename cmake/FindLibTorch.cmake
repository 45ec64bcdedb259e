# Finds LibTorch under LIBTORCH_ROOT, which is an unpacked LibTorch archive, the `torch` folder of a wheel or
# a conda prefix, and defines the target LibTorch::LibTorch. For a CUDA build it also
# defines LibTorch::CUDA.
#
# LibTorch's own CMake package is not used: a CUDA build's needs the CUDA toolkit even for CPU work, and it
# puts all of a conda prefix's headers ahead of the system's.
set(LIBTORCH_ROOT "$ENV{LIBTORCH_ROOT}" CACHE PATH "Folder that holds LibTorch's include/ and lib/")

# Search anew each time, so that a changed LIBTORCH_ROOT takes effect.
find_path(LibTorch_headers torch/csrc/api/include/torch/version.h HINTS "${LIBTORCH_ROOT}/include" NO_CACHE)
if(LibTorch_headers)
  file(STRINGS "${LibTorch_headers}/torch/csrc/api/include/torch/version.h" version_lines
       REGEX "#define TORCH_VERSION_M..OR ")
  if(NOT version_lines)
    file(STRINGS "${LibTorch_headers}/torch/headeronly/version.h" version_lines
         REGEX "#define TORCH_VERSION_M..OR ")
  endif()
  string(REGEX REPLACE ".*MAJOR ([0-9]+).*MINOR ([0-9]+).*" "\\1.\\2" LibTorch_VERSION "${version_lines}")
  get_filename_component(prefix "${LibTorch_headers}/.." ABSOLUTE)
  find_library(LibTorch_cpu torch_cpu HINTS "${prefix}/lib" NO_CACHE)
  find_library(LibTorch_c10 c10 HINTS "${prefix}/lib" NO_CACHE)
  # ProcessGroupGloo.hpp includes Gloo's headers, which most LibTorch builds leave out. Declarations are all
  # it needs, so the system's will do; the code is inside LibTorch, and no other libgloo may be linked.
  find_path(LibTorch_gloo_headers gloo/context.h HINTS "${LibTorch_headers}" NO_CACHE)
endif()

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(LibTorch
  REQUIRED_VARS LibTorch_headers LibTorch_cpu LibTorch_c10 LibTorch_gloo_headers
  VERSION_VAR LibTorch_VERSION
  REASON_FAILURE_MESSAGE
    "Set LIBTORCH_ROOT, install Gloo's headers, or build without the trainer (--preset data-only).")

if(LibTorch_FOUND AND NOT TARGET LibTorch::LibTorch)
  # Only LibTorch's own folders are exposed: the copies of fmt and TBB beside them must not shadow ours.
  # The name follows the location, so that another LibTorch rebuilds everything that uses it.
  file(RELATIVE_PATH location "${PROJECT_SOURCE_DIR}" "${LibTorch_headers}")
  string(MD5 location "${location}")
  set(exposed "${PROJECT_BINARY_DIR}/include/libtorch-${LibTorch_VERSION}-${location}")
  file(MAKE_DIRECTORY "${exposed}")
  foreach(folder ATen c10 caffe2 torch)
    file(CREATE_LINK "${LibTorch_headers}/${folder}" "${exposed}/${folder}" SYMBOLIC)
  endforeach()
  file(CREATE_LINK "${LibTorch_gloo_headers}/gloo" "${exposed}/gloo" SYMBOLIC)

  add_library(LibTorch::LibTorch INTERFACE IMPORTED)
  target_include_directories(LibTorch::LibTorch INTERFACE "${exposed}" "${exposed}/torch/csrc/api/include")
  target_compile_definitions(LibTorch::LibTorch INTERFACE USE_DISTRIBUTED USE_C10D_GLOO)

  # conda's LibTorch needs the newer C++ runtime beside it. Its TBB and zlib then replace the system's at run
  # time, which they are compatible with. Linking through the exposed folder keeps CMake from warning of that.
  cmake_path(GET LibTorch_cpu PARENT_PATH libraries)
  target_link_options(LibTorch::LibTorch INTERFACE "LINKER:-rpath,${libraries}")
  foreach(library "${LibTorch_cpu}" "${LibTorch_c10}" "${libraries}/libstdc++.so")
    if(EXISTS "${library}")
      cmake_path(GET library FILENAME name)
      file(CREATE_LINK "${library}" "${exposed}/${name}" SYMBOLIC)
      target_link_libraries(LibTorch::LibTorch INTERFACE "${exposed}/${name}")
    endif()
  endforeach()

  set(LibTorch_LIBRARY_DIR "${libraries}")
  set(LibTorch_HAS_CUDA 0)
  if(EXISTS "${libraries}/libtorch_cuda.so")
    set(LibTorch_HAS_CUDA 1)
    include(LibTorchCuda)
    libtorch_cuda_target("${libraries}" "${exposed}")
  endif()
  target_compile_definitions(LibTorch::LibTorch INTERFACE SHARDWAVE_LIBTORCH_HAS_CUDA=${LibTorch_HAS_CUDA})
endif()
