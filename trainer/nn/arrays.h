#pragma once

#include <string_view>

#include "shardwave/dataio/core/array.h"
#include "shardwave/loaders/batching/batch.h"
#include "shardwave/trainer/nn/aten.h"

// Both directions share the memory, which lives as long as either side does.
namespace shardwave {

at::Tensor tensor_of(const Array& array);

/// One of a batch's arrays, on the device of the model.
at::Tensor input(const Batch& batch, std::string_view name);

/// `tensor` is contiguous and on the CPU.
Array array_of(const at::Tensor& tensor);

}  // namespace shardwave
