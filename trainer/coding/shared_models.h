#pragma once

#include "shardwave/sharder/python/pretrained.h"

// Frozen models that this process reads and checks only once. A run that is still training thus gives the
// same weights for as long as this one lasts.
namespace shardwave {

class TrainedCodec;

TrainedCodec shared_codec(const ModelName& name);
TextEncoder shared_text_encoder(const ModelName& name);

/// Leaves the GPU's memory to training, until each codec is used again.
void take_shared_codecs_off_device();

/// Frees those that nobody else holds.
void forget_shared_models();

}  // namespace shardwave
