#pragma once

#include "shardwave/trainer/recipes/flow/network.h"
#include "shardwave/trainer/recipes/recipe.h"

namespace shardwave::flow {

/// The items of a batch. The texts are projected.
struct Clips {
  /// Normalised, (batch, frames, channels).
  at::Tensor latents;
  /// As in Point.
  at::Tensor valid;
  Text text;
  /// The empty string, as a batch of one.
  Text no_text;
};

Loss flow_matching_loss(const Network& network, const LossConfig& config, const Clips& clips,
                        const Noise& noise);
Loss meanflow_loss(const Network& network, const LossConfig& config, const Clips& clips, const Noise& noise);

/// Squared errors of the velocity at a point, which compare across objectives and their settings: with the
/// text, without it, and of a predictor that needs no training. `held_guidance` is what the network has
/// learned to apply by itself, and is taken out.
NamedTensors velocity_losses(const Network& network, double held_guidance, const Clips& clips,
                             const Noise& noise);

}  // namespace shardwave::flow
