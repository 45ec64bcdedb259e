#pragma once

#include <vector>

#include "shardwave/trainer/nn/transformer.h"
#include "shardwave/trainer/recipes/latent_diffusion/latent_diffusion_config.h"

namespace shardwave::latent {

struct Sequence {
  /// (batch, time, width).
  at::Tensor tokens;
  /// bool (batch, time), or undefined for all.
  at::Tensor valid;
};

/// End to end in time.
Sequence joined(const std::vector<Sequence>& parts);

/// What goes in by each Route. Those without members are undefined.
struct DitConditions {
  Sequence context;
  /// (batch, width).
  at::Tensor global;
  /// (batch, frames, width).
  at::Tensor concat;
  Sequence prepend;
};

/// The diffusion transformer of stable-audio-tools, with its tensor names and first values.
class Dit {
 public:
  Dit(const Scope& scope, const DitConfig& config);

  /// Of any number of frames. What is not valid has no effect on the rest. `times` is (batch).
  at::Tensor operator()(const Sequence& latents, const at::Tensor& times,
                        const DitConditions& conditions) const;

 private:
  /// (sequence, context, the global embedding) to tokens.
  using BlockCall = std::function<at::Tensor(const Sequence&, const Sequence&, const at::Tensor&)>;

  Sequence patches_of(const Sequence& latents, const at::Tensor& concat) const;

  DitConfig config_;
  Layer embed_time_;
  Layer embed_context_;
  Layer embed_global_;
  Layer embed_prepend_;
  Layer preprocess_;
  Layer project_in_;
  std::vector<BlockCall> blocks_;
  Layer project_out_;
  Layer postprocess_;
};

}  // namespace shardwave::latent
