#include <fmt/core.h>

#include "shardwave/dataio/core/json.h"
#include "shardwave/trainer/coding/shared_models.h"
#include "shardwave/trainer/config/settings.h"
#include "shardwave/trainer/recipes/latent_diffusion/latent_diffusion_config.h"

namespace shardwave::latent {
namespace {

/// A run's config keeps the encoder's width and checksum, so it is opened here only for a new config.
void read_identity(Settings& settings, ConditionerConfig& config) {
  TextConfig& text = config.text;
  const std::string width_key = config.key("encoder_dim");
  const std::string identity_key = config.key("identity");
  if (!text.encoder.empty() && !(settings.is_given(width_key) && settings.is_given(identity_key))) {
    const TextEncoder encoder = shared_text_encoder(text.encoder);
    const std::int64_t width = text.is_pooled ? encoder.pooled_width() : encoder.token_width();
    settings.check(
        width > 0, config.key("encoder"),
        fmt::format("names a model that gives no {}", text.is_pooled ? "pooled embedding" : "tokens"),
        "name one of the conditioner's type");
    settings.prefer({{width_key, std::to_string(width)}, {identity_key, to_hex(encoder.maker().checksum)}});
  }
  text.width = settings.optional_number<std::int64_t>(width_key, {1, 65'536}).value_or(1);
  text.checksum = std::strtoull(settings.optional_text(identity_key).value_or("").c_str(), nullptr, 16);
}

}  // namespace

void read_text_conditioner(Settings& settings, ConditionerConfig& config) {
  const bool is_t5 = config.type == ConditionerConfig::Type::kT5;
  TextConfig& text = config.text;
  if (is_t5) settings.prefer({{config.key("encoder"), "hf://google-t5/t5-base"}});
  text.encoder = settings.model(config.key("encoder"));
  settings.require(config.key("encoder"), "hf://laion/clap-htsat-unfused");
  text.tokens = settings.number<std::int64_t>(config.key("max_length"), is_t5 ? 128 : 77, {1, 65'536});
  text.projects = settings.flag(config.key("project_out"), false);
  if (!is_t5) {
    text.is_pooled = !settings.flag(config.key("use_text_features"), false);
    const auto layer = settings.number<std::int64_t>(config.key("feature_layer_ix"), -1, {-1000, 1000});
    if (!text.is_pooled) text.layer = layer;
  }
  text.column = settings.optional_text(config.key("column")).value_or("");
  text.field = settings.optional_text(config.key("field")).value_or(text.column.empty() ? config.id : "");
  settings.check(text.column.empty() || text.field.empty(), config.key("column"),
                 "and the conditioner's field are both set", "keep one");
  text.sample_texts = settings.texts("sample.conditions." + config.id);
  read_identity(settings, config);
}

void replace_text_encoders(Settings& settings, std::vector<ConditionerConfig>& conditioners) {
  const std::vector<ModelName> names = settings.models("sample.text_encoder");
  std::size_t count = 0;
  for (ConditionerConfig& config : conditioners) {
    if (config.is_text() && count++ < names.size()) config.text.encoder = names[count - 1];
  }
  settings.check(names.empty() || names.size() == count, "sample.text_encoder",
                 fmt::format("has {} names for {} conditioners of text", names.size(), count),
                 "give one for each, in their order");
}

}  // namespace shardwave::latent
