#pragma once

#include "shardwave/trainer/device/gpu.h"

// Part of the CUDA module. NVRTC comes with LibTorch, so neither the build nor the user needs a toolkit.
namespace shardwave {

/// Queues the kernel on the current stream of that GPU, which is the same in all calls. The first call
/// compiles all kernels for it.
void launch_compiled(const KernelLaunch& call, int gpu);

}  // namespace shardwave

/// The size of the kernels' machine code for an architecture such as 90. It needs no GPU, so a test can call
/// it.
extern "C" [[gnu::visibility("default")]] std::size_t shardwave_compile_kernels(int architecture);
