#pragma once

#include <functional>
#include <vector>

#include "shardwave/trainer/nn/parameters.h"
#include "shardwave/trainer/recipes/codec/codec_config.h"

namespace shardwave {

/// What one discriminator makes of a batch. The first axis of each tensor runs over items, then channels.
struct Verdict {
  std::vector<at::Tensor> features;
  at::Tensor logits;
};

/// The period, scale and band discriminators of the Descript Audio Codec, under its tensor names. They hear
/// each channel on its own.
class Discriminators {
 public:
  Discriminators(const Scope& scope, const DiscriminatorConfig& config, int sample_rate_hz);

  bool empty() const { return judges_.empty(); }

  /// `audio` is (batch, channels, time).
  std::vector<Verdict> operator()(const at::Tensor& audio) const;

 private:
  /// Each takes (signals, time).
  std::vector<std::function<Verdict(const at::Tensor&)>> judges_;
};

}  // namespace shardwave
