#pragma once

#include "shardwave/trainer/nn/layers.h"
#include "shardwave/trainer/recipes/codec/codec_config.h"

namespace shardwave {

/// Pre-norm transformer layers over (batch, latent_dim, frames), which start as the identity. A frame attends
/// to those within a window and knows only its distance from them, so what was trained on short crops serves
/// for clips of any length, and those can be cut into chunks.
Layer local_transformer(const Scope& scope, const AutoencoderConfig& config);

}  // namespace shardwave
