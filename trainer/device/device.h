#pragma once

#include <memory>

#include "shardwave/trainer/nn/aten.h"

namespace shardwave {

struct Ranks;
struct TrainConfig;

/// Takes this rank's device for the whole process. Throws UsageError if it has none of that kind.
void choose_device(const TrainConfig& config, const Ranks& ranks);
/// Where the weights and batches are. The CPU, until another is chosen.
at::Device model_device();

/// `tensor` on the model's device. The host does not wait for the copy.
at::Tensor to_device(const at::Tensor& tensor);

/// A copy to the host, which begins once the work queued so far is done.
class Readback {
 public:
  explicit Readback(at::Tensor tensor);

  /// Waits for that copy, and for nothing that was queued after it.
  at::Tensor values() const;

 private:
  at::Tensor values_;
};

}  // namespace shardwave
