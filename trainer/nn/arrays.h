#pragma once

#include "shardwave/dataio/core/array.h"
#include "shardwave/trainer/nn/aten.h"

// Both directions share the memory, which lives as long as either side does.
namespace shardwave {

at::Tensor tensor_of(const Array& array);

/// `tensor` is contiguous and on the CPU.
Array array_of(const at::Tensor& tensor);

}  // namespace shardwave
