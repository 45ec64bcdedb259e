#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>

#include "shardwave/trainer/nn/aten.h"

namespace shardwave {

/// A codec that is only used. All of it runs in float32 and without gradients, on inputs of any length.
class TrainedCodec {
 public:
  struct Posterior {
    at::Tensor mean;
    /// Undefined for an RVQ bottleneck, whose `mean` is the quantised latent.
    at::Tensor deviation;
  };

  /// From a codec's run folder, one of its checkpoints, an export, or a file saved by descript-audio-codec.
  explicit TrainedCodec(const std::filesystem::path& path);

  int sample_rate_hz() const;
  int channels() const;
  /// Samples per frame.
  std::int64_t hop() const;
  std::int64_t latent_dim() const;
  /// Both are 0 for a VAE.
  std::int64_t codebooks() const;
  std::int64_t codebook_size() const;

  // Audio is (batch, channels, samples), latents are (batch, latent_dim, frames), and codes are int64
  // (batch, codebooks, frames), of which decode_codes takes any first few.
  Posterior encode(const at::Tensor& audio) const;
  at::Tensor encode_codes(const at::Tensor& audio) const;
  at::Tensor decode(const at::Tensor& latents) const;
  at::Tensor decode_codes(const at::Tensor& codes) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace shardwave
