#pragma once

#include <cstdint>
#include <optional>

#include "shardwave/loaders/batching/batch.h"
#include "shardwave/trainer/coding/trained_codec.h"
#include "shardwave/trainer/nn/noise.h"
#include "shardwave/trainer/recipes/latent_diffusion/latent_diffusion_config.h"

namespace shardwave::latent {

/// Gives a batch's latents, stored or encoded on the fly, and says where in its row each crop lies.
class LatentSource {
 public:
  /// Throws UsageError, with both values, for data or a codec that does not fit the model.
  LatentSource(const LatentDiffusionConfig& config, const CropFormat& crops);

  /// (batch, frames, channels), divided by the scale.
  at::Tensor latents(const Batch& batch, const Noise& noise) const;
  /// int64 (batch) on the CPU: the frames before the padding.
  at::Tensor lengths(const Batch& batch) const;
  /// With the padding.
  std::int64_t frames(const Batch& batch) const;

  /// Frames of the column in one of the latents.
  std::int64_t hop() const { return codec_ ? codec_->hop() : 1; }
  std::optional<double> rate_hz() const { return rate_hz_; }
  /// The codec of the latents, if that is known.
  std::optional<Maker> maker() const;
  /// Of the training crops. Unset if they differ in it.
  std::optional<std::int64_t> usual_frames() const;
  /// How many of its tokens fall on a frame of the latents, if rates or stored lengths tell.
  std::optional<double> tokens_per_frame(const ConditionerConfig& tokens) const;

  // float64 (batch) on the CPU, in whole seconds as stable-audio-tools has them. Both need rate_hz().
  at::Tensor seconds_start(const Batch& batch) const;
  at::Tensor seconds_total(const Batch& batch) const;

 private:
  void check_stored(const LatentDiffusionConfig& config) const;
  void check_codec(const LatentDiffusionConfig& config, const TrainedCodec& codec) const;
  void check_tokens(const ConditionerConfig& tokens) const;
  std::optional<double> rate_of(const ConditionerConfig& tokens) const;
  /// Of a stored row, or -1.
  std::int64_t stored_frames() const;
  at::Tensor seconds_in(const Array& column_frames) const;

  std::string column_;
  double scale_;
  CropFormat crops_;
  std::optional<TrainedCodec> codec_;
  std::optional<double> rate_hz_;
};

}  // namespace shardwave::latent
