#include "shardwave/trainer/recipes/waveform_diffusion/waveform_diffusion_config.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "shardwave/dataio/core/limits.h"
#include "shardwave/loaders/options/loader_options.h"
#include "shardwave/trainer/config/settings.h"
#include "shardwave/trainer/recipes/shared/column_checks.h"
#include "shardwave/trainer/recipes/shared/spread_rows.h"

namespace shardwave {
namespace {

using Integer = std::int64_t;

constexpr Bounds<Integer> kSize{1, 65'536};
constexpr Bounds<double> kAnyNumber{-1e30, 1e30};

WaveformTransformerConfig read_model(Settings& settings) {
  WaveformTransformerConfig model;
  model.in_channels = settings.number("model.in_channels", model.in_channels, {1, kMaxChannels});
  model.length = settings.number("model.length", model.length, {1, 1'000'000'000});
  model.patch_size = settings.number("model.patch_size", model.patch_size, kSize);
  model.hidden_size = settings.number("model.hidden_size", model.hidden_size, kSize);
  model.depth = settings.number("model.depth", model.depth, {1, 1024});
  model.num_heads = settings.number("model.num_heads", model.num_heads, kSize);
  model.mlp_ratio = settings.number("model.mlp_ratio", model.mlp_ratio, {0.5, 64});
  model.condition_slot_count =
      settings.number("model.condition_slot_count", model.condition_slot_count, {0, kSize.high});

  settings.check(
      model.length % model.patch_size == 0, "model.patch_size",
      fmt::format("is {}, which does not divide the model.length of {}", model.patch_size, model.length),
      "choose one that does");
  settings.check(model.hidden_size % model.num_heads == 0, "model.num_heads",
                 fmt::format("is {}, which does not divide the model.hidden_size of {}", model.num_heads,
                             model.hidden_size),
                 "choose a number that does");
  settings.check(model.hidden_size % 2 == 0, "model.hidden_size", fmt::format("is {}", model.hidden_size),
                 "make it even, as positions are pairs of a sine and a cosine");
  return model;
}

GaussianDiffusionConfig read_diffusion(Settings& settings) {
  GaussianDiffusionConfig config;
  config.steps = settings.number("diffusion.diffusion_steps", config.steps, {2, 1'000'000});
  if (settings.choice("diffusion.noise_schedule", {"linear", "cosine", "squaredcos_cap_v2"}) != "linear")
    config.schedule = NoiseSchedule::kCosine;
  config.predict_xstart = settings.flag("diffusion.predict_xstart", config.predict_xstart);
  config.learn_sigma = settings.flag("diffusion.learn_sigma", config.learn_sigma);
  config.sigma_small = settings.flag("diffusion.sigma_small", config.sigma_small);
  config.rescale_learned_sigmas =
      settings.flag("diffusion.rescale_learned_sigmas", config.rescale_learned_sigmas);
  config.use_kl = settings.flag("diffusion.use_kl", config.use_kl);
  config.likelihood = settings.one_of<GaussianDiffusionConfig::Likelihood>("diffusion.likelihood",
                                                                           {"discrete", "continuous"});

  settings.check(!config.sigma_small || !config.learn_sigma, "diffusion.sigma_small",
                 "has no effect with diffusion.learn_sigma", "set one of them to false");
  settings.check(!config.rescale_learned_sigmas || (config.learn_sigma && !config.use_kl),
                 "diffusion.rescale_learned_sigmas",
                 "has no effect without diffusion.learn_sigma, or with diffusion.use_kl", "set it to false");
  settings.check(config.schedule != NoiseSchedule::kLinear || config.steps >= kFewestLinearSteps,
                 "diffusion.diffusion_steps",
                 fmt::format("is {}, too few for the linear schedule", config.steps),
                 fmt::format("use at least {}, or diffusion.noise_schedule=cosine", kFewestLinearSteps));
  return config;
}

WaveformSamplerConfig read_sampler(Settings& settings, const WaveformDiffusionConfig& config) {
  using Kind = WaveformSamplerConfig::Kind;
  WaveformSamplerConfig sampler;
  sampler.kind = settings.one_of<Kind>("sample.sampler", {"ancestral", "ddim"});
  try {
    sampler.steps =
        respaced_steps(settings.optional_text("sample.respacing").value_or(""), config.diffusion.steps);
  } catch (const UsageError& error) {
    settings.check(false, "sample.respacing", error.finding(), error.remedy());
  }
  sampler.eta = settings.number("sample.eta", sampler.eta, {0, 1});
  sampler.clip = settings.flag("sample.clip", config.normalize == WaveformDiffusionConfig::Normalize::kPeak);
  sampler.guidance = settings.number("sample.guidance", sampler.guidance);
  sampler.conditions = settings.numbers("sample.conditions", sampler.conditions, kAnyNumber);
  sampler.wav_rate_hz = settings.optional_number<Integer>("sample.wav_rate", {1, kMaxSampleRateHz});

  settings.check(sampler.eta == 0 || sampler.kind == Kind::kDdim, "sample.eta", "is only for DDIM",
                 "set sample.sampler=ddim, or leave it at 0");
  settings.check(sampler.guidance == 1 || !config.condition_fields.empty(), "sample.guidance",
                 "needs a model that is trained on conditions",
                 "set data.condition_fields, or leave it at 1");
  settings.check(sampler.guidance == 1 || config.condition_dropout > 0, "sample.guidance",
                 "needs a loss.condition_dropout above 0", "set it to 1");
  settings.check(sampler.conditions.empty() || sampler.conditions.size() == config.condition_fields.size(),
                 "sample.conditions",
                 fmt::format("has {} values, but data.condition_fields names {}", sampler.conditions.size(),
                             config.condition_fields.size()),
                 "give one for each field");
  return sampler;
}

std::shared_ptr<const RecipeConfig> read_config(Settings& settings) {
  settings.prefer({{"data.global_batch_size", "256"},
                   {"data.max_samples", "0"},
                   {"ema.kind", "fixed"},
                   {"ema.decay", "0.9999"}});
  auto config = std::make_shared<WaveformDiffusionConfig>();
  config->column = settings.text("data.column", "waveform");
  config->sample_rate_hz = settings.optional_number<Integer>("data.sample_rate", {1, kMaxSampleRateHz});
  config->normalize =
      settings.one_of<WaveformDiffusionConfig::Normalize>("data.normalize", {"none", "peak", "std"});
  config->condition_fields = settings.texts("data.condition_fields");
  config->condition_dropout = settings.number("loss.condition_dropout", config->condition_dropout, {0, 1});
  config->model = read_model(settings);
  if (config->column == "audio") settings.prefer({{"data.frames", std::to_string(config->model.length)}});
  config->diffusion = read_diffusion(settings);
  config->sampler = read_sampler(settings, *config);
  config->optimizer = read_optimizer(settings, {});

  settings.check(std::ssize(config->condition_fields) <= config->model.condition_slot_count,
                 "data.condition_fields",
                 fmt::format("names {} fields, but model.condition_slot_count is {}",
                             config->condition_fields.size(), config->model.condition_slot_count),
                 "give the model a slot for each");
  return config;
}

/// (channels, frames), with -1 for a length that is not known.
Shape crop_shape(const CropFormat& crops, const std::string& column) {
  if (crops.frames > 0) return {crops.channels, crops.frames};
  if (!crops.columns.contains(column)) return {crops.channels, -1};
  const ColumnFormat& format = crops.columns.at(column);
  if (format.shape.size() > 2) return format.shape;
  const double rate_hz = format.rate_hz.value_or(1);
  if (crops.seconds) return {width_of(format), std::llround(*crops.seconds * rate_hz)};
  if (crops.sample_rate_hz == 0) return {width_of(format), crops.column_frames.value_or(frames_of(format))};
  // Whole rows, which the loader converts as audio.
  const auto frames = static_cast<double>(frames_of(format) * crops.sample_rate_hz) / rate_hz;
  return {crops.channels, static_cast<Integer>(std::ceil(frames))};
}

/// The frames of the longest row at the loader's rate, or of any row that has `enough`. 0 if none can be
/// read.
double longest_row(const Dataset& split, const std::string& column, std::optional<Integer> sample_rate_hz,
                   double enough) {
  if (const auto* audio = split.column(column).as_audio()) {
    const AudioSummary& summary = audio->summary();
    if (summary.sample_rates_hz.empty()) return 0;
    return summary.longest_s *
           static_cast<double>(sample_rate_hz.value_or(summary.sample_rates_hz.rbegin()->first));
  }
  const auto& arrays = split.arrays(column);
  const ArraySummary& summary = arrays.summary();
  const double stretch =
      sample_rate_hz && summary.rate ? static_cast<double>(*sample_rate_hz) / summary.rate->hz() : 1;
  double longest = 0;
  for_spread_rows(split, summary.has_one_shape() ? 1 : split.rows(), [&](std::uint64_t row) {
    if (longest >= enough) return;
    const Integer frames =
        frames_of({.shape = arrays.shape(row, local_storage()), .time_axis = summary.time_axis});
    longest = std::max(longest, stretch * static_cast<double>(frames));
  });
  return longest;
}

}  // namespace

std::vector<std::string> WaveformDiffusionConfig::fixed_sections() const {
  return {"model",
          "data.normalize",
          "data.condition_fields",
          "diffusion.diffusion_steps",
          "diffusion.noise_schedule",
          "diffusion.predict_xstart",
          "diffusion.learn_sigma"};
}

void WaveformDiffusionConfig::request(LoaderOptions& options) const {
  options.columns = {column};
  options.layout = Layout::kTimeLast;
  options.dtypes[column] = DType::kFloat32;
  options.number_fields = condition_fields;
}

void WaveformDiffusionConfig::check(const CropFormat& crops) const {
  const Shape shape = crop_shape(crops, column);
  if (shape == Shape{model.in_channels, model.length}) return;
  throw UsageError(
      {},
      fmt::format(
          "the column '{}' gives waveforms of ({}), but model.in_channels and model.length are ({}, {})",
          column, fmt::join(shape, ", "), model.in_channels, model.length),
      "change those keys, crop with data.frames, or for rows of (frames, channels) set data.channels_last");
}

void WaveformDiffusionConfig::check_values(const Dataset& split) const {
  const auto length = static_cast<double>(model.length);
  const double longest = std::ceil(longest_row(split, column, sample_rate_hz, length));
  if (longest == 0 || longest >= length) return;
  // Padding is not masked, so the model would learn it as silence.
  throw UsageError({.file = split.source()},
                   fmt::format("the column '{}' has rows of at most {} frames, but model.length is {}",
                               column, longest, model.length),
                   "lower model.length and the crop's data.frames or data.seconds, or use longer rows");
}

SampleInput WaveformDiffusionConfig::sample_input() const {
  return condition_fields.empty() || !sampler.conditions.empty() ? SampleInput::kNothing : SampleInput::kRows;
}

RecipeKind waveform_diffusion_recipe() {
  return {.name = "waveform-diffusion", .read = read_config, .translate = translate_swag_config};
}

}  // namespace shardwave
