#pragma once

#include <cstdint>

#include "shardwave/trainer/nn/layers.h"
#include "shardwave/trainer/nn/noise.h"
#include "shardwave/trainer/recipes/codec/codec_config.h"

namespace shardwave {

struct Reconstruction {
  at::Tensor audio;
  /// Twice the latents' divergence from a standard normal: summed over channels, averaged over items and
  /// time.
  at::Tensor kl;
};

/// The encoder and decoder of the Descript Audio Codec, under its tensor names, around a Gaussian bottleneck.
class Autoencoder {
 public:
  Autoencoder(const Scope& scope, const AutoencoderConfig& config, std::int64_t channels);

  /// `audio` is (batch, channels, time) of any length, and so is the result.
  Reconstruction operator()(const at::Tensor& audio, const Noise& noise) const;

 private:
  std::int64_t hop_;
  Layer encoder_;
  Layer to_moments_;
  Layer from_latents_;
  Layer decoder_;
};

}  // namespace shardwave
