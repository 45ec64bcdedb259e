#pragma once

#include <span>
#include <string>

#include "shardwave/loaders/batching/batch.h"
#include "shardwave/trainer/coding/encoded_text.h"
#include "shardwave/trainer/nn/layers.h"
#include "shardwave/trainer/recipes/flow/network.h"

// From the columns of a batch to what the network takes.
namespace shardwave::flow {

/// Each channel's mean and deviation, as the frozen `latent_mean` and `latent_std`.
class LatentScale {
 public:
  LatentScale(const Scope& scope, std::int64_t channels);

  /// Reads them from the config's files, or without those measures the training `sources`.
  void learn(const Config& config, std::span<const LoaderSource> sources) const;

  at::Tensor normalized(const at::Tensor& latents) const { return (latents - mean_) / deviation_; }
  at::Tensor restored(const at::Tensor& latents) const { return at::addcmul(mean_, latents, deviation_); }
  at::TensorOptions options() const { return mean_.options(); }

 private:
  at::Tensor mean_;
  at::Tensor deviation_;
};

/// Text features: those that an outside encoder stored, or a learned embedding of the text's bytes.
class TextFeatures {
 public:
  TextFeatures(const Scope& scope, const TextConfig& config, Columns columns);

  /// Fills the stored features of the empty string, which are zeros without a file.
  void learn(const Files& files) const;

  Text of(const Batch& batch) const;
  /// For the learned embedding only.
  Text of(std::span<const std::string> texts) const;
  /// For stored features only.
  Text of(const EncodedText& text) const {
    return {.tokens = text.tokens, .pooled = pooled(text.tokens, text.pooled)};
  }
  /// Of the empty string, as a batch of one.
  Text empty() const;

 private:
  at::Tensor pooled(const at::Tensor& tokens, const at::Tensor& stored) const;

  TextConfig config_;
  Columns columns_;
  at::Tensor empty_tokens_;
  at::Tensor empty_pooled_;
  at::Tensor byte_table_;
  Layer context_;
};

}  // namespace shardwave::flow
