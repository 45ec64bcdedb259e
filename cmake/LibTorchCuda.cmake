# Defines LibTorch::CUDA for the CUDA build of LibTorch in `libraries`, or warns of what is missing. Kernels are
# compiled at run time, so headers are enough, and those in a wheel's own packages come before a toolkit's.
function(libtorch_cuda_target libraries exposed)
  get_filename_component(packages "${libraries}/../.." ABSOLUTE)
  file(GLOB folders "${packages}/nvidia/*" "${libraries}/../targets/*")
  # Of those packages, only Triton has the crt/ headers from CUDA 13 on.
  list(APPEND folders "${libraries}/.." "${packages}/triton/backends/nvidia" ${CUDAToolkit_ROOT} $ENV{CUDA_HOME}
       /usr/local/cuda)
  foreach(header cuda_runtime.h nvrtc.h cublas_v2.h cusparse.h cusolverDn.h nccl.h crt/host_config.h)
    unset(found)
    find_path(found ${header} HINTS ${folders} PATH_SUFFIXES include NO_CACHE)
    if(NOT found)
      message(WARNING "LibTorch has CUDA, but ${header} was not found, so device=cuda will not work. "
                      "Set CUDA_HOME to a toolkit of its version, or use PyPI's torch.")
      return()
    endif()
    list(APPEND includes "${found}")
  endforeach()
  # No package of the wheel has this header, which chooses between code for the GPU and for the host.
  file(CONFIGURE OUTPUT "${exposed}/host-only/nv/target"
       CONTENT "#pragma once\n#define NV_IF_ELSE_TARGET(condition, on_device, ...) { __VA_ARGS__ }\n")
  list(APPEND includes "${exposed}/host-only")
  list(REMOVE_DUPLICATES includes)

  # NVRTC, which compiles some of LibTorch's kernels at run time, finds its own parts only if they are loaded
  # already. `import torch` loads these ahead too.
  file(GLOB ahead "${packages}/nvidia/*/lib/libnvrtc.so.*" "${packages}/nvidia/*/lib/libnvrtc-builtins.so.*"
       "${packages}/nvidia/*/lib/libnvJitLink.so.*" "${packages}/nvidia/*/lib/libcublasLt.so.*")
  if(NOT ahead)
    find_library(nvrtc nvrtc HINTS ${folders} PATH_SUFFIXES lib lib64 NO_CACHE REQUIRED)
    set(ahead "${nvrtc}")
  endif()
  # cudart is called by inline code in LibTorch's headers.
  file(GLOB runtime "${packages}/nvidia/*/lib/libcudart.so.*")

  add_library(LibTorch::CUDA INTERFACE IMPORTED)
  target_include_directories(LibTorch::CUDA INTERFACE ${includes})
  # As the wheels were built. Other definitions could give ProcessGroupNCCL another layout.
  target_compile_definitions(LibTorch::CUDA INTERFACE USE_C10D_NCCL)
  # The old kind of search path wins over the LD_LIBRARY_PATH of a cluster's own CUDA.
  target_link_options(LibTorch::CUDA INTERFACE LINKER:--no-as-needed LINKER:--disable-new-dtags)
  target_link_libraries(LibTorch::CUDA INTERFACE ${ahead} ${runtime} "${libraries}/libtorch_cuda.so"
                        "${libraries}/libc10_cuda.so" LibTorch::LibTorch)
endfunction()
