#pragma once

#include <vector>

#include "shardwave/trainer/nn/spectral.h"
#include "shardwave/trainer/recipes/codec/discriminators.h"
#include "shardwave/trainer/recipes/recipe.h"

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

/// The figures by which the Descript Audio Codec is scored, with the default settings of its classes. They do
/// not depend on the config, so any two runs at one sample rate can be compared.
class QualityMeter {
 public:
  explicit QualityMeter(int sample_rate_hz);

  /// Both are (batch, channels, time). "mel_distance", "stft_distance", and "si_sdr" in dB, which is a
  /// ratio() that leaves out silent items.
  NamedTensors operator()(const at::Tensor& fake, const at::Tensor& real) const;

 private:
  std::vector<MelSpectrogram> mels_;
  std::vector<Stft> stfts_;
};

// Least-squares GAN losses, each summed over the discriminators.

at::Tensor discriminator_loss(const std::vector<Verdict>& on_fake, const std::vector<Verdict>& on_real);
at::Tensor adversarial_loss(const std::vector<Verdict>& on_fake);
at::Tensor feature_loss(const std::vector<Verdict>& on_fake, const std::vector<Verdict>& on_real);

}  // namespace shardwave
