#pragma once

#include <vector>

#include "shardwave/trainer/recipes/latent_diffusion/dit.h"
#include "shardwave/trainer/recipes/latent_diffusion/latent_source.h"

namespace shardwave::latent {

/// What one conditioner takes from a batch.
struct Condition {
  /// Numbers (batch), int64 tokens (batch, time, codebooks), or features of text (batch, time, width).
  at::Tensor values;
  /// For tokens: bool (batch, time).
  at::Tensor valid;
  /// For text: (batch, time), with 0 where its embedding is to be zeros.
  at::Tensor scale;
};

/// bool (batch): the items that go without their conditions. Undefined for none.
struct Dropped {
  /// Tokens that are concatenated go with the context, so that training sees what guidance asks for.
  at::Tensor context;
  at::Tensor prepend;
};

/// Embeds the conditions, and puts each on its routes.
class Conditioners {
 public:
  /// `config` and `source` outlive this.
  Conditioners(const Scope& scope, const LatentDiffusionConfig& config, const LatentSource& source);

  /// One for each conditioner. Throws DataError for a token beyond the vocabulary or a missing number.
  std::vector<Condition> read(const Batch& batch) const;
  /// With `sample.conditions` in place of the rows' numbers and texts.
  std::vector<Condition> read_for_sampling(const Batch& batch, std::int64_t first_sample) const;
  /// For so many samples of so many frames. Tokens are left out, and the timing is that of a whole clip.
  std::vector<Condition> for_prompt(const std::string& prompt, std::int64_t count, std::int64_t frames,
                                    std::int64_t first_sample) const;

  /// `frames` is the length of the latents.
  DitConditions embed(const std::vector<Condition>& conditions, std::int64_t frames,
                      const Dropped& dropped = {}) const;

 private:
  Condition read_one(const ConditionerConfig& config, const Batch& batch) const;
  Sequence in_sequence(const Route& route, const std::vector<Condition>& conditions,
                       const at::Tensor& dropped) const;
  at::Tensor per_frame(std::size_t place, const Condition& condition, std::int64_t frames,
                       const at::Tensor& dropped) const;

  const LatentDiffusionConfig& config_;
  const LatentSource& source_;
  /// Each gives (batch, time, width), with a time of 1 for a number.
  std::vector<Layer> embedders_;
};

/// Each item's tokens in a random order, which keeps what they are and destroys where they are.
std::vector<Condition> shuffled_in_time(std::vector<Condition> conditions, const Noise& noise);

}  // namespace shardwave::latent
