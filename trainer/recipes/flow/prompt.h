#pragma once

#include <optional>
#include <string>
#include <vector>

#include "shardwave/trainer/coding/encoded_text.h"
#include "shardwave/trainer/recipes/flow/flow_config.h"

namespace shardwave::flow {

/// Gives a prompt the features that the training rows had stored: with the encoders that their columns
/// record, or those of `sample.text_encoder`.
class PromptEncoders {
 public:
  PromptEncoders(const Config& config, const CropFormat& crops);

  /// A batch of one. Throws UsageError for encoders that are missing or do not fit.
  EncodedText operator()(const std::string& prompt) const;

 private:
  static TextEncoder choose(const std::optional<Maker>& recorded, const std::optional<TextEncoder>& named,
                            const char* example);

  TextConfig text_;
  std::vector<ModelName> names_;
  std::optional<Maker> of_tokens_;
  std::optional<Maker> of_pooled_;
};

}  // namespace shardwave::flow
