#pragma once

#include <optional>
#include <string>
#include <vector>

#include "shardwave/sharder/python/pretrained.h"
#include "shardwave/trainer/nn/aten.h"

namespace shardwave {

/// TextEncoder::Features on the model's device.
struct EncodedText {
  at::Tensor tokens;
  at::Tensor mask;
  at::Tensor pooled;
};

EncodedText encode_text(const TextEncoder& encoder, const std::vector<std::string>& texts,
                        const TextForm& form);

/// Throws UsageError unless `encoder` has the weights of the one that a model was trained with.
void require_encoder_of(const Maker& trained_with, const TextEncoder& encoder);

}  // namespace shardwave
