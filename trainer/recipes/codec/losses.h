#pragma once

#include <vector>

#include "shardwave/trainer/nn/spectral.h"
#include "shardwave/trainer/recipes/codec/discriminators.h"

namespace shardwave {

/// The mean distance between log10 mel spectrograms, summed over several window sizes.
class MelLoss {
 public:
  MelLoss(int sample_rate_hz, const CodecLossConfig& config);

  /// Both are (batch, channels, time). Half of the result compares the channels one by one, and half their
  /// mix, which is where a wrong phase between them shows.
  at::Tensor operator()(const at::Tensor& fake, const at::Tensor& real) const;

 private:
  at::Tensor distance(const at::Tensor& fake, const at::Tensor& real) const;

  std::vector<MelSpectrogram> scales_;
};

// Least-squares GAN losses, each summed over the discriminators.

/// `verdicts` are on a batch whose first half is fake and whose second half is real.
at::Tensor discriminator_loss(const std::vector<Verdict>& verdicts);
at::Tensor adversarial_loss(const std::vector<Verdict>& on_fake);
at::Tensor feature_loss(const std::vector<Verdict>& on_fake, const std::vector<Verdict>& on_real);

}  // namespace shardwave
