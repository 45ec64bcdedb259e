#pragma once

#include <cstdint>
#include <vector>

#include "shardwave/trainer/nn/layers.h"
#include "shardwave/trainer/nn/noise.h"
#include "shardwave/trainer/recipes/codec/codec_config.h"

// What lies between the encoder and the decoder. All tensors are (batch, channels, frames).
namespace shardwave {

struct Gaussian {
  at::Tensor mean;
  at::Tensor deviation;

  /// From a mean and an unbounded scale, one after the other along the channels.
  static Gaussian of_moments(const at::Tensor& moments);

  /// Twice the divergence from a standard normal: summed over channels, averaged over items and time.
  at::Tensor kl() const;
};

struct Quantized {
  at::Tensor latents;
  /// int64 (batch, codebooks, frames).
  at::Tensor codes;
  /// Equal in value. The first moves the encoder towards the codes, and the second the codes towards it.
  at::Tensor commitment_loss;
  at::Tensor codebook_loss;
};

/// The residual vector quantiser of the Descript Audio Codec, under its tensor names. It runs in float32,
/// since rounding would change which code is nearest.
class ResidualQuantizer {
 public:
  ResidualQuantizer(const Scope& scope, const AutoencoderConfig& config);

  /// int64 (items): how many stages each keeps in training. A share `dropout` of the global batch draws it.
  at::Tensor draw_stages(const Noise& noise, std::int64_t items, double dropout) const;

  /// `kept_stages` is such a draw, or undefined for all.
  Quantized operator()(const at::Tensor& hidden, const at::Tensor& kept_stages = {}) const;
  /// `codes` are those of the first few stages.
  at::Tensor latents_of(const at::Tensor& codes) const;

 private:
  struct Stage {
    Layer narrow;
    Layer widen;
    at::Tensor codebook;
  };

  std::vector<Stage> stages_;
};

}  // namespace shardwave
