#pragma once

#include <ATen/ATen.h>

#include <vector>

#include "shardwave/trainer/device/gpu.h"
#include "shardwave/trainer/device/kernels/values.h"

namespace shardwave {

/// Whether the kernels in kernels/ can take `tensor`. They have no rule for forward-mode differentiation.
bool suits_gpu_kernels(const at::Tensor& tensor);

/// For a tensor that suits them.
kernels::Element element_of(const at::Tensor& tensor);

/// Throws unless all tensors are contiguous and on the GPU.
void launch(const KernelLaunch& call);

/// Queues `kernel`, which points into these tensors and no others.
template <class Kernel>
void launch(const Kernel& kernel, const std::vector<at::Tensor>& reads,
            const std::vector<at::Tensor>& writes) {
  launch({.name = Kernel::kName,
          .arguments = &kernel,
          .threads = kernel.threads(),
          .reads = reads,
          .writes = writes});
}

}  // namespace shardwave
