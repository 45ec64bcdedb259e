#include "shardwave/trainer/coding/encoded_text.h"

#include <fmt/core.h>

#include "shardwave/dataio/core/json.h"
#include "shardwave/trainer/coding/trained_codec.h"
#include "shardwave/trainer/device/device.h"
#include "shardwave/trainer/nn/arrays.h"

namespace shardwave {

EncodedText encode_text(const TextEncoder& encoder, const std::vector<std::string>& texts,
                        const TextForm& form) {
  const TextEncoder::Features features = encoder.encode(texts, form, running_here());
  return {to_device(tensor_of(features.tokens)), to_device(tensor_of(features.mask)),
          to_device(tensor_of(features.pooled))};
}

void require_encoder_of(const Maker& trained_with, const TextEncoder& encoder) {
  if (encoder.maker().checksum == trained_with.checksum) return;
  throw UsageError({.file = encoder.name()},
                   fmt::format("has the weights {}, but the model was trained on features {}",
                               to_hex(encoder.maker().checksum), trained_with.phrase(kTextEncoderRole)),
                   "name that one in sample.text_encoder");
}

}  // namespace shardwave
