#include "shardwave/trainer/device/device.h"

#include "shardwave/dataio/core/error.h"
#include "shardwave/trainer/config/train_config.h"

namespace shardwave {

void choose_device(const TrainConfig& config, const Ranks& /*ranks*/) {
  if (config.device == DeviceKind::kCuda)
    throw UsageError({}, "this shardwave was built without CUDA", "set device=cpu");
}

at::Device model_device() { return at::kCPU; }

at::Tensor to_device(const at::Tensor& tensor) { return tensor; }

Readback::Readback(at::Tensor tensor) : values_(std::move(tensor)) {}

at::Tensor Readback::values() const { return values_; }

}  // namespace shardwave
