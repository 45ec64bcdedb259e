#include "shardwave/trainer/recipes/latent_diffusion/conditioners.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <utility>

#include "shardwave/trainer/coding/encoded_text.h"
#include "shardwave/trainer/coding/shared_models.h"
#include "shardwave/trainer/device/device.h"
#include "shardwave/trainer/nn/arrays.h"
#include "shardwave/trainer/recipes/shared/column_checks.h"

namespace shardwave::latent {
namespace {

Layer number_embedder(const Scope& scope, const ConditionerConfig& config) {
  constexpr std::int64_t kFrequencies = 128;
  const Scope inner = scope["embedder.embedding"];
  const at::Tensor frequencies = inner[0].declare("weights", {kFrequencies}, normal(1));
  const auto features = [=](const at::Tensor& numbers) {
    const at::Tensor share = ((numbers - config.least) / (config.most - config.least))
                                 .clamp(0, 1)
                                 .to(frequencies.dtype())
                                 .view({-1, 1, 1});
    const at::Tensor angles = 2 * std::numbers::pi * share * frequencies;
    return at::cat({share, angles.sin(), angles.cos()}, 2);
  };
  return sequence({features, linear(inner[1], (2 * kFrequencies) + 1, config.width)});
}

Layer int_embedder(const Scope& scope, const ConditionerConfig& config) {
  const auto index = [config](const at::Tensor& numbers) {
    return (numbers.clamp(config.least, config.most) - config.least).to(at::kLong).unsqueeze(1);
  };
  const auto count = static_cast<std::int64_t>(config.most - config.least) + 1;
  return sequence({index, embedding(scope["int_embedder"], count, config.width)});
}

/// The last row of each table stands for no token.
Layer token_embedder(const Scope& scope, const ConditionerConfig& config) {
  std::vector<Layer> tables;
  tables.reserve(static_cast<std::size_t>(config.codebooks));
  for (std::size_t i = 0; std::cmp_less(i, config.codebooks); ++i)
    tables.push_back(embedding(scope["embeddings"][i], config.vocabulary.size + 1, config.width));
  return [tables](const at::Tensor& tokens) {
    const std::vector<at::Tensor> codebooks = tokens.unbind(2);
    at::Tensor sum = tables[0](codebooks[0]);
    for (std::size_t i = 1; i < tables.size(); ++i) sum = sum + tables[i](codebooks[i]);
    return sum;
  };
}

Layer text_embedder(const Scope& scope, const ConditionerConfig& config) {
  if (config.text.projects || config.text.width != config.width)
    return linear(scope["proj_out"], config.text.width, config.width);
  return [](const at::Tensor& features) { return features; };
}

/// As in stable-audio-tools, attention sees the padding too: as zeros for T5, and as it comes from CLAP.
Condition text_condition(const ConditionerConfig& config, const std::vector<std::string>& texts) {
  const TextConfig& text = config.text;
  const TextEncoder encoder = shared_text_encoder(text.encoder);
  require_encoder_of({.checksum = text.checksum}, encoder);
  const bool is_t5 = config.type == ConditionerConfig::Type::kT5;
  const EncodedText encoded =
      encode_text(encoder, texts, {text.tokens, text.layer, !is_t5 && !text.is_pooled});
  if (text.is_pooled) return {.values = encoded.pooled.unsqueeze(1)};
  return {.values = encoded.tokens, .scale = is_t5 ? encoded.mask : at::Tensor()};
}

/// From `sample.conditions`, if that has values for it.
std::optional<Condition> configured_condition(const ConditionerConfig& config, std::int64_t count,
                                              std::int64_t first_sample) {
  const auto in_turn = [&]<class Value>(const std::vector<Value>& values) {
    std::vector<Value> taken;
    taken.reserve(count);
    for (std::int64_t i = 0; i < count; ++i) taken.push_back(values[(first_sample + i) % values.size()]);
    return taken;
  };
  if (!config.text.sample_texts.empty()) return text_condition(config, in_turn(config.text.sample_texts));
  if (config.sample_values.empty()) return std::nullopt;
  return Condition{.values = to_device(at::tensor(in_turn(config.sample_values), at::kDouble))};
}

at::Tensor field_values(const Batch& batch, const ConditionerConfig& config) {
  const std::span<const double> values = batch[config.field].values<double>();
  for (std::size_t item = 0; item < values.size(); ++item) {
    if (!std::isnan(values[item])) continue;
    throw DataError(
        place_in(batch, item),
        fmt::format("the field '{}' is missing, which the conditioner '{}' needs", config.field, config.id),
        "add it, or leave such rows out with data.where");
  }
  return input(batch, config.field);
}

}  // namespace

Conditioners::Conditioners(const Scope& scope, const LatentDiffusionConfig& config,
                           const LatentSource& source)
    : config_(config), source_(source) {
  // In the order of Type.
  constexpr std::array kEmbedders{number_embedder, int_embedder, token_embedder, text_embedder,
                                  text_embedder};
  for (const ConditionerConfig& one : config.conditioners)
    embedders_.push_back(kEmbedders.at(static_cast<std::size_t>(one.type))(scope[one.id], one));
}

Condition Conditioners::read_one(const ConditionerConfig& config, const Batch& batch) const {
  if (config.is_text()) return text_condition(config, batch.texts.at(config.text.name()));
  if (config.is_tokens()) {
    config.vocabulary.check(batch);
    const at::Tensor tokens = input(batch, config.vocabulary.column).unsqueeze(-1).flatten(2);
    const at::Tensor lengths = input(batch, config.vocabulary.column + "_length");
    // Attention needs a key, even for a row without tokens.
    return {
        .values = tokens.masked_fill(~within(lengths, tokens.size(1)).unsqueeze(2), config.vocabulary.size),
        .valid = within(lengths.clamp_min(1), tokens.size(1))};
  }
  if (config.is_row_length()) return {.values = to_device(source_.seconds_total(batch))};
  if (!config.is_crop_start()) return {.values = field_values(batch, config)};
  const at::Tensor start = to_device(source_.seconds_start(batch));
  return {.values = config.field.empty() ? start : start + field_values(batch, config)};
}

std::vector<Condition> Conditioners::read(const Batch& batch) const {
  std::vector<Condition> conditions;
  conditions.reserve(embedders_.size());
  for (const ConditionerConfig& config : config_.conditioners) conditions.push_back(read_one(config, batch));
  return conditions;
}

std::vector<Condition> Conditioners::read_for_sampling(const Batch& batch, std::int64_t first_sample) const {
  std::vector<Condition> conditions;
  for (const ConditionerConfig& config : config_.conditioners) {
    const std::optional<Condition> given = configured_condition(config, batch.size, first_sample);
    conditions.push_back(given ? *given : read_one(config, batch));
  }
  return conditions;
}

std::vector<Condition> Conditioners::for_prompt(const std::string& prompt, std::int64_t count,
                                                std::int64_t frames, std::int64_t first_sample) const {
  const auto number = [count](double value) {
    return Condition{.values = to_device(at::full({count}, value, at::kDouble))};
  };
  const auto condition_for = [&](const ConditionerConfig& config) {
    if (config.is_text()) return text_condition(config, std::vector(count, prompt));
    if (config.is_tokens()) {
      return Condition{
          .values = to_device(at::full({count, 1, config.codebooks}, config.vocabulary.size, at::kLong)),
          .valid = to_device(at::ones({count, 1}, at::kBool))};
    }
    const bool is_length = config.id == "seconds_total" && source_.rate_hz();
    const std::optional<Condition> given = configured_condition(config, count, first_sample);
    if (given && (config.are_values_asked_for || !(is_length || config.is_crop_start()))) return *given;
    if (config.is_crop_start()) return number(0);
    if (is_length) return number(std::ceil((static_cast<double>(frames) / *source_.rate_hz()) - 1e-7));
    throw UsageError({}, fmt::format("a prompt gives the conditioner '{}' no value", config.id),
                     fmt::format("add sample.conditions.{}=NUMBER", config.id));
  };
  std::vector<Condition> conditions;
  std::ranges::transform(config_.conditioners, std::back_inserter(conditions), condition_for);
  return conditions;
}

Sequence Conditioners::in_sequence(const Route& route, const std::vector<Condition>& conditions,
                                   const at::Tensor& dropped) const {
  if (route.members.empty()) return {};
  std::vector<Sequence> parts;
  for (const std::size_t place : route.members) {
    at::Tensor tokens = embedders_[place](conditions[place].values);
    if (conditions[place].scale.defined())
      tokens = tokens * conditions[place].scale.unsqueeze(2).type_as(tokens);
    // Cross-attention has no positions of its own.
    parts.push_back(
        {.tokens = config_.conditioners[place].is_tokens() ? tokens + sinusoid_positions(tokens) : tokens,
         .valid = conditions[place].valid});
  }
  Sequence all = joined(parts);
  if (dropped.defined()) all.tokens = all.tokens.masked_fill(dropped.view({-1, 1, 1}), 0);
  return all;
}

at::Tensor Conditioners::per_frame(std::size_t place, const Condition& condition, std::int64_t frames,
                                   const at::Tensor& dropped) const {
  // Keeps a product that should be whole from being rounded down.
  constexpr double kSlack = 1e-7;
  const ConditionerConfig& config = config_.conditioners[place];
  if (!config.is_tokens()) return embedders_[place](condition.values).expand({-1, frames, -1});
  const std::int64_t count = condition.values.size(1);
  const double step =
      source_.tokens_per_frame(config).value_or(static_cast<double>(count) / static_cast<double>(frames));
  const at::Tensor nearest = ((at::arange(frames, at::kDouble) * step) + kSlack).clamp_max(count - 1);
  at::Tensor tokens = condition.values.index_select(1, to_device(nearest.to(at::kLong)));
  if (dropped.defined()) tokens = tokens.masked_fill(dropped.view({-1, 1, 1}), config.vocabulary.size);
  return embedders_[place](tokens);
}

DitConditions Conditioners::embed(const std::vector<Condition>& conditions, std::int64_t frames,
                                  const Dropped& dropped) const {
  const auto side_by_side = [&](const Route& route, std::int64_t length) {
    std::vector<at::Tensor> parts;
    parts.reserve(route.members.size());
    for (const std::size_t place : route.members)
      parts.push_back(per_frame(place, conditions[place], length, dropped.context));
    return parts.empty() ? at::Tensor() : at::cat(parts, 2);
  };
  const DitConfig& dit = config_.dit;
  const at::Tensor global = side_by_side(dit.global, 1);
  return {.context = in_sequence(dit.context, conditions, dropped.context),
          .global = global.defined() ? global.squeeze(1) : global,
          .concat = side_by_side(dit.concat, frames),
          .prepend = in_sequence(dit.prepend, conditions, dropped.prepend)};
}

std::vector<Condition> shuffled_in_time(std::vector<Condition> conditions, const Noise& noise) {
  for (Condition& condition : conditions) {
    if (!condition.valid.defined()) continue;
    // Padding sorts last.
    const at::Tensor draws = noise.uniform("shuffle", condition.valid.to(at::kFloat)) + ~condition.valid;
    const at::Tensor order = draws.argsort(std::int64_t{1});
    condition.values = condition.values.gather(1, order.unsqueeze(2).expand_as(condition.values));
  }
  return conditions;
}

}  // namespace shardwave::latent
