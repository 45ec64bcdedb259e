#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "shardwave/trainer/recipes/codec/bottlenecks.h"

namespace shardwave {

/// What the decoder gets.
struct Encoded {
  at::Tensor latents;
  /// The bottleneck's own, by their names in the log.
  std::map<std::string, at::Tensor> losses;
};

/// The encoder and decoder of the Descript Audio Codec, under its tensor names, around a Gaussian or a
/// quantising bottleneck. For stored features it is a decoder alone. Audio is (batch, channels, samples) of
/// any length, which is padded to whole frames, and latents are (batch, width, frames).
class Autoencoder {
 public:
  Autoencoder(const Scope& scope, const AutoencoderConfig& config, const CropFormat& crops);

  /// Draws the latents of a Gaussian bottleneck, and drops stages of a quantiser for that share of the items.
  Encoded encode(const at::Tensor& audio, const Noise& noise, double quantizer_dropout = 0) const;
  /// In float32, with a whole hop for each frame.
  at::Tensor decode(const at::Tensor& latents) const;

  // Each needs its own kind of bottleneck.
  Gaussian posterior(const at::Tensor& audio) const;
  Quantized quantized(const at::Tensor& audio, const at::Tensor& kept_stages = {}) const;
  at::Tensor latents_of(const at::Tensor& codes) const { return quantizer_.value().latents_of(codes); }

 private:
  at::Tensor hidden(const at::Tensor& audio) const;

  std::int64_t hop_;
  bool is_encoder_frozen_;
  Layer encoder_;
  std::optional<ResidualQuantizer> quantizer_;
  Layer decoder_;
};

/// How many frames before and after its own a result depends on.
std::int64_t encoder_reach(const AutoencoderConfig& config);
std::int64_t decoder_reach(const AutoencoderConfig& config);

}  // namespace shardwave
