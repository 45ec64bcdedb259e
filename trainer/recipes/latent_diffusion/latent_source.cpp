#include "shardwave/trainer/recipes/latent_diffusion/latent_source.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/table/fields.h"
#include "shardwave/loaders/options/loader_options.h"
#include "shardwave/loaders/rows/row_fields.h"
#include "shardwave/trainer/coding/shared_models.h"
#include "shardwave/trainer/nn/arrays.h"

namespace shardwave::latent {
namespace {

/// Keeps a time that should be whole from being rounded the wrong way.
constexpr double kSlackSeconds = 1e-7;

void add_once(std::vector<std::string>& names, const std::string& name) {
  if (std::ranges::count(names, name) == 0) names.push_back(name);
}

}  // namespace

std::string codec_identity(const ModelName& codec) {
  return "xxh3:" + to_hex(shared_codec(codec).fingerprint());
}

void LatentDiffusionConfig::request(LoaderOptions& options) const {
  options.columns = {column};
  options.layout = Layout::kTimeFirst;
  options.dtypes[column] = DType::kFloat32;
  if (!codec.empty()) {
    const TrainedCodec encoder = shared_codec(codec);
    options.sample_rate = options.sample_rate.value_or(encoder.sample_rate_hz());
    options.channels = options.channels.value_or(encoder.channels());
  }
  for (const ConditionerConfig& config : conditioners) {
    if (config.is_tokens()) {
      add_once(options.columns, config.vocabulary.column);
      options.dtypes[config.vocabulary.column] = DType::kInt64;
    }
    if (config.is_text()) {
      const bool is_field = config.text.column.empty();
      add_once(is_field ? options.text_fields : options.columns, config.text.name());
      // A prompt describes any part of its row, whatever it is called.
      add_once(options.whole_columns, config.text.name());
    }
    if (!config.field.empty()) add_once(options.number_fields, config.field);
    if (config.is_row_length()) add_once(options.number_fields, kRowFramesField);
  }
}

void LatentDiffusionConfig::check_columns(const Dataset& split) const {
  for (const ConditionerConfig& config : conditioners) {
    const std::string& field = config.is_text() ? config.text.field : config.field;
    if (config.has_default_field && find_field(split.metas(), config.id)) {
      throw UsageError({.file = split.source()},
                       fmt::format("has the field '{}', but the conditioner of that name would read '{}'",
                                   config.id, field),
                       "choose one in " + config.key("field"));
    }
    if (!config.is_text() || field.empty() || find_field(split.metas(), field)) continue;
    throw UsageError(
        {.file = split.source()},
        fmt::format("has no field '{}' with the text of the conditioner '{}'", field, config.id),
        fmt::format("name a field in {}, or a column in {}", config.key("field"), config.key("column")));
  }
}

void LatentDiffusionConfig::check(const CropFormat& crops) const {
  const LatentSource source(*this, crops);
  output.of(source.maker()).check_latents(dit.channels, source.rate_hz());
}

void LatentDiffusionConfig::check_values(const Dataset& split) const {
  for (const ConditionerConfig& config : conditioners) {
    if (config.is_tokens()) config.vocabulary.check(split);
    if (!config.text.column.empty()) split.text(config.text.column);
  }
}

LatentSource::LatentSource(const LatentDiffusionConfig& config, const CropFormat& crops)
    : column_(config.column), scale_(config.latent_scale), crops_(crops) {
  if (config.codec.empty()) {
    check_stored(config);
    const std::optional<double> own = crops.columns.at(column_).rate_hz;
    rate_hz_ = own ? own : config.rate_hz;
  } else {
    const TrainedCodec& codec = codec_.emplace(shared_codec(config.codec));
    rate_hz_ = codec.frame_rate_hz();
    check_codec(config, codec);
  }
  for (const ConditionerConfig& conditioner : config.conditioners) {
    if (conditioner.is_tokens()) check_tokens(conditioner);
    if (!rate_hz_ && (conditioner.is_crop_start() || conditioner.is_row_length())) {
      throw UsageError({},
                       fmt::format("the conditioner '{}' needs seconds, but the column '{}' has no rate",
                                   conditioner.id, column_),
                       "set model.frame_rate to its frames a second");
    }
  }
}

void LatentSource::check_stored(const LatentDiffusionConfig& config) const {
  if (!crops_.columns.contains(column_)) {
    throw UsageError({}, fmt::format("the column '{}' holds no latents", column_),
                     "name an array in data.latent_column");
  }
  check_width(crops_, column_, config.dit.channels, "model.io_channels");
  if (config.rate_hz) check_rate(crops_, column_, *config.rate_hz, "model.frame_rate");
  // Every crop would be partly padding.
  if (crops_.column_frames && *crops_.column_frames > stored_frames())
    check_frames(crops_, column_, *crops_.column_frames, "data.frames");
}

void LatentSource::check_codec(const LatentDiffusionConfig& config, const TrainedCodec& codec) const {
  const auto refuse = [&config](auto own, const char* unit, const char* key, auto wanted) {
    throw UsageError({.file = config.codec.text},
                     fmt::format("data.codec has {} {}, but {} is {}", own, unit, key, wanted),
                     fmt::format("change {}, or use a codec that fits the model", key));
  };
  if (codec.latent_dim() != config.dit.channels)
    refuse(codec.latent_dim(), "latent channels", "model.io_channels", config.dit.channels);
  if (codec.sample_rate_hz() != crops_.sample_rate_hz)
    refuse(codec.sample_rate_hz(), "samples a second", "data.sample_rate", crops_.sample_rate_hz);
  if (codec.channels() != crops_.channels)
    refuse(codec.channels(), "audio channels", "data.channels", crops_.channels);
  if (rate_hz_ && config.rate_hz && !is_same_rate(*rate_hz_, *config.rate_hz))
    refuse(*rate_hz_, "frames a second", "model.frame_rate", *config.rate_hz);
}

void LatentSource::check_tokens(const ConditionerConfig& tokens) const {
  const std::string& column = tokens.vocabulary.column;
  if (!crops_.columns.contains(column)) {
    throw UsageError({}, fmt::format("the column '{}' holds no tokens", column),
                     fmt::format("name an array in {}", tokens.key("column")));
  }
  check_width(crops_, column, tokens.codebooks, tokens.key("codebooks"));
  if (tokens.rate_hz) check_rate(crops_, column, *tokens.rate_hz, tokens.key("frame_rate"));

  const std::optional<double> token_rate_hz = rate_of(tokens);
  const std::int64_t count = frames_of(crops_.columns.at(column));
  if (!rate_hz_ || !token_rate_hz || count < 0 || stored_frames() < 0) return;
  const double seconds = static_cast<double>(stored_frames()) / *rate_hz_;
  const double token_seconds = static_cast<double>(count) / *token_rate_hz;
  // An encoder may drop or add a frame at each end.
  if (std::abs(seconds - token_seconds) > 2 / std::min(*rate_hz_, *token_rate_hz)) {
    throw UsageError(
        {},
        fmt::format("rows last {:g} s in the column '{}', but {:g} s in '{}'", seconds, column_,
                    token_seconds, column),
        fmt::format("correct their rates, {:g} and {:g} frames a second", *rate_hz_, *token_rate_hz));
  }
}

std::optional<double> LatentSource::rate_of(const ConditionerConfig& tokens) const {
  const std::optional<double> own = crops_.columns.at(tokens.vocabulary.column).rate_hz;
  return own ? own : tokens.rate_hz;
}

std::optional<Maker> LatentSource::maker() const {
  return codec_ ? codec_->maker() : maker_of(crops_, column_);
}

std::optional<std::int64_t> LatentSource::usual_frames() const {
  if (!codec_) return frames_in_crops(crops_, column_);
  return crops_.frames > 0 ? std::optional((crops_.frames + hop() - 1) / hop()) : std::nullopt;
}

std::int64_t LatentSource::stored_frames() const {
  return codec_ ? -1 : frames_of(crops_.columns.at(column_));
}

std::optional<double> LatentSource::tokens_per_frame(const ConditionerConfig& tokens) const {
  if (const std::optional<double> own = rate_of(tokens); own && rate_hz_) return *own / *rate_hz_;
  const std::int64_t count = frames_of(crops_.columns.at(tokens.vocabulary.column));
  if (count < 1 || stored_frames() < 1) return std::nullopt;
  return static_cast<double>(count) / static_cast<double>(stored_frames());
}

at::Tensor LatentSource::latents(const Batch& batch, const Noise& noise) const {
  const at::Tensor stored = input(batch, column_).unsqueeze(-1).flatten(2);
  if (!codec_) return stored / scale_;
  const TrainedCodec::Posterior posterior = codec_->encode(stored.transpose(1, 2));
  const at::Tensor mean = posterior.mean.transpose(1, 2);
  if (!posterior.deviation.defined()) return mean / scale_;
  return at::addcmul(mean, posterior.deviation.transpose(1, 2), noise.normal("latent", mean)) / scale_;
}

at::Tensor LatentSource::lengths(const Batch& batch) const {
  return at::floor_divide(tensor_of(batch[column_ + "_length"]) + (hop() - 1), hop());
}

std::int64_t LatentSource::frames(const Batch& batch) const {
  return (batch[column_].shape()[1] + hop() - 1) / hop();
}

at::Tensor LatentSource::seconds_in(const Array& column_frames) const {
  return tensor_of(column_frames).to(at::kDouble) / (rate_hz_.value_or(NAN) * static_cast<double>(hop()));
}

at::Tensor LatentSource::seconds_start(const Batch& batch) const {
  const at::Tensor seconds =
      batch.arrays.contains("start_frame") ? seconds_in(batch["start_frame"]) : tensor_of(batch["start_s"]);
  return (seconds + kSlackSeconds).floor();
}

at::Tensor LatentSource::seconds_total(const Batch& batch) const {
  return (seconds_in(batch[kRowFramesField]) - kSlackSeconds).ceil();
}

}  // namespace shardwave::latent
