#pragma once

#include <c10/core/Allocator.h>

#include <string>
#include <string_view>
#include <vector>

#include "timeline.h"

namespace at {
class Tensor;
}

namespace shardwave {
struct KernelLaunch;
}

// What CUDA's runtime and LibTorch's allocators do for a real GPU.
namespace shardwave::simulated {

/// The entries of CUDA_VISIBLE_DEVICES, or two GPUs without it.
const std::vector<std::string>& visible_gpus();

/// Gives LibTorch the hooks, device guard and allocators of CUDA.
void register_runtime();
/// Gives it a kernel for CUDA wherever it has one for the CPU.
void register_kernels();

/// Runs the threads of one of shardwave's own kernels in turn, from the last to the first.
void run_own_kernel(const KernelLaunch& call);

std::size_t current_stream();
/// Null for an allocation without bytes.
History* history_of(const c10::DataPtr& memory);
bool is_pinned(const void* memory);

void warn_of_synchronizations();
/// Waits for the current stream, as `operation` would.
void synchronize_for(std::string_view operation);

/// Notes that `operation`, on the current stream, uses `tensor`, and gives the same memory as a tensor of the
/// CPU. Throws if that races with another stream.
at::Tensor lend(const at::Tensor& tensor, bool writes, std::string_view operation);

}  // namespace shardwave::simulated
