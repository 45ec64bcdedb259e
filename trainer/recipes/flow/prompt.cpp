#include "shardwave/trainer/recipes/flow/prompt.h"

#include <fmt/core.h>

#include <algorithm>

#include "shardwave/trainer/coding/shared_models.h"
#include "shardwave/trainer/recipes/shared/column_checks.h"

namespace shardwave::flow {
namespace {

void require_width(const TextEncoder& encoder, std::int64_t own, const char* key, std::int64_t wanted) {
  if (own == wanted) return;
  throw UsageError({.file = encoder.name()},
                   fmt::format("gives features of {} values, but {} is {}", own, key, wanted),
                   "name the encoders that made the training data in sample.text_encoder");
}

}  // namespace

PromptEncoders::PromptEncoders(const Config& config, const CropFormat& crops)
    : text_(config.model.text),
      names_(config.sample.text_encoders),
      of_tokens_(maker_of(crops, config.columns.text_features, kTextEncoderRole)),
      of_pooled_(maker_of(crops, config.columns.pooled_text, kTextEncoderRole)) {}

TextEncoder PromptEncoders::choose(const std::optional<Maker>& recorded,
                                   const std::optional<TextEncoder>& named, const char* example) {
  if (!named && !recorded) {
    throw UsageError(
        {}, "a prompt needs the encoders that made the stored text features, which the data does not name",
        fmt::format("add sample.text_encoder=NAME,NAME with one such as {}", example));
  }
  TextEncoder encoder =
      named ? *named
            : shared_text_encoder(
                  {.text = recorded->origin, .is_from_user = false, .key = "sample.text_encoder"});
  if (recorded) require_encoder_of(*recorded, encoder);
  return encoder;
}

EncodedText PromptEncoders::operator()(const std::string& prompt) const {
  std::vector<TextEncoder> opened;
  std::ranges::transform(names_, std::back_inserter(opened), shared_text_encoder);
  TextEncoders named(opened);
  // CLAP has tokens too, but they were not meant if the data had those of another.
  if (opened.size() == 1 && named.of_pooled && of_tokens_ && of_pooled_ &&
      of_tokens_->checksum != of_pooled_->checksum)
    named.of_tokens.reset();
  const TextEncoder of_tokens = choose(of_tokens_, named.of_tokens, "hf://google/flan-t5-large");
  require_width(of_tokens, of_tokens.token_width(), "model.text_dim", text_.width);
  EncodedText features = encode_text(of_tokens, {prompt}, {text_.tokens});
  if (text_.pooling == Pooling::kTokenMean) return features;
  const TextEncoder of_pooled = choose(of_pooled_, named.of_pooled, "a checkpoint of LAION's CLAP");
  require_width(of_pooled, of_pooled.pooled_width(), "model.pooled_text_dim", text_.stored_pooled_width);
  features.pooled = encode_text(of_pooled, {prompt}, {text_.tokens}).pooled;
  return features;
}

}  // namespace shardwave::flow
