#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "shardwave/trainer/nn/dense.h"
#include "shardwave/trainer/nn/noise.h"
#include "shardwave/trainer/recipes/nar/nar_config.h"

namespace shardwave {

/// What the model is asked about one row.
struct Utterance {
  Tokens text;
  /// int64 (frames, codebooks), on the CPU.
  at::Tensor codes;
  /// Of these first frames the model sees all codebooks. The others are the continuation.
  std::int64_t prompt_frames = 0;
  /// The codebook to predict, from 1. Of the continuation, the model sees those before it.
  std::int64_t level = 1;

  at::Tensor continuation() const { return codes.slice(0, prompt_frames); }
};

/// The non-autoregressive model of VALL-E (Wang et al., 2023), under the tensor names of supervoice-vall-e-2.
class NarTransformer {
 public:
  NarTransformer(const Scope& scope, const NarTransformerConfig& config);

  /// float32 logits (frames, codebook_size) for all continuations, end to end. `dropout` is null outside
  /// training.
  at::Tensor operator()(const std::vector<Utterance>& utterances, const Noise* dropout) const;

 private:
  using BlockCall = std::function<at::Tensor(const at::Tensor& tokens, const at::Tensor& valid,
                                             const std::optional<Noise>& dropout)>;

  /// A row for each frame of all utterances: the sum over the codebooks that the model may see.
  at::Tensor embed_frames(const std::vector<Utterance>& utterances) const;

  NarTransformerConfig config_;
  at::Tensor text_table_;
  at::Tensor code_table_;
  at::Tensor text_positions_;
  at::Tensor audio_positions_;
  at::Tensor end_;
  at::Tensor levels_;
  std::vector<BlockCall> blocks_;
  Layer output_norm_;
  Layer prediction_;
};

}  // namespace shardwave
