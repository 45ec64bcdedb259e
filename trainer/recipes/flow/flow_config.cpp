#include "shardwave/trainer/recipes/flow/flow_config.h"

#include <fmt/format.h>

#include <cmath>

#include "shardwave/loaders/options/loader_options.h"
#include "shardwave/trainer/config/settings.h"
#include "shardwave/trainer/recipes/shared/column_checks.h"

namespace shardwave {
namespace flow {
namespace {

constexpr Bounds<std::int64_t> kWidth{1, 65'536};
constexpr Bounds<double> kShare{0, 1};

void prefer_loop_defaults(Settings& settings) {
  settings.prefer({{"data.global_batch_size", "128"},
                   {"train.steps", "100000"},
                   {"train.seed", "14159265"},
                   {"schedule.kind", "step"},
                   {"schedule.warmup_steps", "1000"},
                   {"ema.kind", "posthoc"},
                   {"ema.widths", "0.05,0.1"},
                   {"ema.output_width", "0.05"},
                   {"ema.snapshot_every", "10000"},
                   {"run.log_every", "50"},
                   {"run.eval_every", "20000"},
                   {"run.checkpoint_every", "10000"},
                   {"run.best_metric", "val/velocity_loss"}});
}

TextConfig read_text(Settings& settings) {
  TextConfig text;
  text.source = settings.one_of<TextSource>("model.text", {"stored", "learned"});
  text.tokens = settings.number("model.text_tokens", text.tokens, {text.is_learned() ? 2 : 1, 65'536});
  text.width = settings.number("model.text_dim", text.width, kWidth);
  if (text.is_learned()) return text;
  text.pooling = settings.one_of<Pooling>("model.pooled_text", {"stored", "token_mean", "both"});
  if (text.pooling != Pooling::kTokenMean)
    text.stored_pooled_width = settings.number<std::int64_t>("model.pooled_text_dim", 512, kWidth);
  return text;
}

NetworkConfig read_network(Settings& settings) {
  constexpr std::int64_t kFfnMultiple = 256;
  NetworkConfig model;
  model.objective = settings.one_of<Objective>("model.objective", {"meanflow", "flow_matching"});
  model.latent_dim = settings.number("model.latent_dim", model.latent_dim, kWidth);
  model.heads = settings.number("model.heads", model.heads, {1, 256});
  model.head_size = settings.number("model.head_size", model.head_size, {2, 256});
  model.ffn_width = settings.optional_number("model.ffn_width", kWidth)
                        .value_or(((8 * model.width() / 3) + kFfnMultiple - 1) / kFfnMultiple * kFfnMultiple);
  model.joint_blocks = settings.number("model.joint_blocks", model.joint_blocks, {1, 256});
  model.audio_blocks = settings.number("model.audio_blocks", model.audio_blocks, {0, 256});
  model.rotary = settings.flag("model.rotary", model.rotary);
  model.text = read_text(settings);
  settings.check(!model.rotary || model.head_size % 2 == 0, "model.head_size",
                 fmt::format("is {}, but rotary positions turn features in pairs", model.head_size),
                 "use an even size");
  return model;
}

void read_splits(Settings& settings, Config& config) {
  config.npz_dir = settings.path("data.npz_dir");
  for (const char* key : {"data.npz_dir", "data.val_source", "data.test_source"}) {
    settings.check(!settings.is_given(key) || settings.sections_in("data.sources").size() < 2, key,
                   "does not say of which source",
                   "give each source its own splits, or its folder as `root` with files: {'*': '{row}.npz'}");
  }
  for (const std::string split : {"val", "test"}) {
    const std::string keys = "data." + split;
    const SplitFiles files{.source = settings.path(keys + "_source"),
                           .npz_dir = settings.path(keys + "_npz_dir")};
    settings.check(files.npz_dir.empty() || !files.source.empty(), keys + "_npz_dir",
                   "is set without its rows", fmt::format("name their TSV in {}_source", keys));
    if (files.source.empty()) continue;
    settings.check(files.npz_dir.empty() == config.npz_dir.empty(), keys + "_npz_dir",
                   "and data.npz_dir go together", "set both, or neither");
    settings.prefer({{keys + "_split", split}});
    config.held_out[split] = files;
  }
}

void read_data(Settings& settings, Config& config) {
  Columns& columns = config.columns;
  Files& files = config.files;
  settings.prefer({{"data.std_column", "std"}});
  columns.mean = settings.text("data.mean_column", "mean");
  columns.deviation = settings.optional_text("data.std_column").value_or("");
  files.statistics = settings.path("data.statistics");
  files.latent_mean = settings.path("data.latent_mean");
  files.latent_deviation = settings.path("data.latent_std");
  settings.check(files.latent_mean.empty() == files.latent_deviation.empty(), "data.latent_mean",
                 "and data.latent_std go together", "set both, or neither");
  settings.check(files.statistics.empty() || files.latent_mean.empty(), "data.statistics",
                 "and data.latent_mean are both set", "keep one");
  config.statistics_of_draws = settings.choice("data.statistics_of", {"mean", "draws"}) == "draws";
  settings.check(!config.statistics_of_draws || files.latent_mean.empty(), "data.statistics_of",
                 "is 'draws', but data.latent_std is taken as it is", "set it to 'mean'");

  if (config.model.text.is_learned()) {
    columns.text = settings.text("data.text_column", "text");
    return;
  }
  columns.text_features = settings.text("data.text_features_column", "text_features");
  files.empty_text_features = settings.path("data.empty_text_features");
  if (config.model.text.pooling == Pooling::kTokenMean) return;
  columns.pooled_text = settings.text("data.pooled_text_column", "text_features_c");
  files.empty_pooled_text = settings.path("data.empty_pooled_text");
}

LossConfig read_loss(Settings& settings, bool is_meanflow) {
  LossConfig loss;
  loss.text_dropout = settings.number("loss.text_dropout", loss.text_dropout, kShare);
  loss.time_mean = settings.number("loss.time_mean", is_meanflow ? -0.4 : 0.0, {-10, 10});
  loss.time_scale = settings.number("loss.time_scale", loss.time_scale, {0, 10});
  if (!is_meanflow) return loss;
  loss.equal_times = settings.number("loss.equal_times", loss.equal_times, kShare);
  // The network comes to hold guidance of w / (1 - k).
  loss.guidance_w = settings.number("loss.guidance_w", loss.guidance_w, {0.001, 100});
  loss.guidance_k = settings.number("loss.guidance_k", loss.guidance_k, {0, 0.999});
  loss.adaptive_gamma = settings.number("loss.adaptive_gamma", loss.adaptive_gamma, kShare);
  loss.adaptive_offset = settings.number("loss.adaptive_offset", loss.adaptive_offset, {.low = 1e-12});
  return loss;
}

SampleConfig read_sample(Settings& settings, bool is_meanflow, bool can_guide) {
  const std::string method = settings.text("sample.method", "euler");
  settings.check(method == "euler", "sample.method", "can only be 'euler'",
                 "in place of an adaptive solver, raise sample.steps");
  const double guidance =
      settings.number("sample.guidance", is_meanflow || !can_guide ? 1.0 : 4.5, {0, 1000});
  settings.check(guidance <= 1 || can_guide, "sample.guidance", "needs a model that also learns without text",
                 "set it to 1, or train with a loss.text_dropout above 0");
  return {.steps = settings.number<std::int64_t>("sample.steps", is_meanflow ? 1 : 25, {1, 100'000}),
          .guidance = guidance,
          .min_sigma = settings.number("sample.min_sigma", 0.0, kShare),
          .frames = settings.optional_number<std::int64_t>("sample.frames", {1, 1'000'000}),
          .output = SampleOutput(settings)};
}

std::shared_ptr<const RecipeConfig> read_config(Settings& settings) {
  prefer_loop_defaults(settings);
  auto config = std::make_shared<Config>();
  config->model = read_network(settings);
  read_splits(settings, *config);
  read_data(settings, *config);
  config->loss = read_loss(settings, config->model.is_meanflow());
  config->sample = read_sample(settings, config->model.is_meanflow(), config->loss.text_dropout > 0);
  if (!config->model.text.is_learned()) config->sample.text_encoders = settings.models("sample.text_encoder");
  config->optimizer = read_optimizer(settings, {.grad_clip = 1, .beta2 = 0.95, .weight_decay = 1e-6});
  return config;
}

std::vector<std::string> array_columns(const Columns& columns) {
  std::vector<std::string> names{columns.mean, columns.deviation, columns.text_features, columns.pooled_text};
  std::erase(names, "");
  return names;
}

std::string shape_of(const ColumnFormat& format) {
  return fmt::format("({})", fmt::join(format.shape, ", "));
}

[[noreturn]] void refuse_shape(const CropFormat& crops, const std::string& column,
                               const std::string& expected) {
  throw UsageError({},
                   fmt::format("the column '{}' has rows of {}, but {}", column,
                               shape_of(crops.columns.at(column)), expected),
                   "make the config and the data agree");
}

constexpr const char* kNpzPattern = "{row}.npz";

}  // namespace

SourceSpec Config::locate(SourceSpec source) const {
  std::filesystem::path folder = npz_dir;
  if (const auto found = held_out.find(source.open.split); found != held_out.end()) {
    source.path = found->second.source;
    source.open.split = OpenOptions().split;
    folder = found->second.npz_dir;
  }
  if (folder.empty()) return source;
  // In the pattern, the folder would be part of the data's identity, and a run could not follow its move.
  source.open.root = std::move(folder);
  source.open.files["*"] = kNpzPattern;
  return source;
}

/// Files go with rows by their number, so a TSV that has lost rows would get the latents of others.
void Config::check_source(const SourceSpec& located, const Dataset& split) const {
  const auto pattern = located.open.files.find("*");
  if (pattern == located.open.files.end() || pattern->second != kNpzPattern) return;
  const std::filesystem::path folder =
      located.open.root.empty() ? located.path.parent_path() : located.open.root;
  const std::filesystem::path next = folder / fmt::format("{}.npz", split.rows());
  if (std::error_code ignored; !std::filesystem::exists(next, ignored)) return;
  throw UsageError(
      {.file = split.source()},
      fmt::format("has {} rows, but there are more files, such as {}", split.rows(), next.string()),
      "row i goes with <i>.npz: name the whole TSV, and leave rows out with data.where");
}

void Config::request(LoaderOptions& options) const {
  options.columns = array_columns(columns);
  options.layout = Layout::kTimeFirst;
  for (const std::string& name : options.columns) options.dtypes[name] = DType::kFloat32;
  for (const std::string& name : {columns.text_features, columns.pooled_text, columns.text}) {
    if (!name.empty()) options.whole_columns.push_back(name);
  }
  if (!columns.text.empty()) options.columns.push_back(columns.text);
}

void Config::check_columns(const Dataset& split) const {
  const auto require = [&](const std::string& name, const char* otherwise) {
    try {
      if (!name.empty()) split.column(name);
    } catch (const UsageError& error) {
      throw UsageError(error.place(), error.finding(), fmt::format("{} ({})", otherwise, error.remedy()));
    }
  };
  require(columns.mean, "encode with --columns mean,std, or name the latents in data.mean_column");
  require(columns.deviation, "add data.std_column= if the latents have no deviations, or name those there");
  require(columns.text_features,
          "encode with --text-encoder, set model.text=learned, or name them in data.text_features_column");
  require(columns.pooled_text,
          "set model.pooled_text=token_mean for T5 alone, or name CLAP's vectors in data.pooled_text_column");
}

void Config::check(const CropFormat& crops) const {
  for (const std::string& name : array_columns(columns)) {
    if (!crops.columns.contains(name))
      throw UsageError({}, fmt::format("the column '{}' holds no arrays", name),
                       "`shardwave inspect` lists those that do");
  }
  const ColumnFormat& mean = crops.columns.at(columns.mean);
  if (mean.shape.size() != 2) refuse_shape(crops, columns.mean, "latents are (frames, channels)");
  check_width(crops, columns.mean, model.latent_dim, "model.latent_dim");
  if (!columns.deviation.empty()) {
    const ColumnFormat& deviation = crops.columns.at(columns.deviation);
    if (deviation.shape != mean.shape || deviation.time_axis != mean.time_axis)
      refuse_shape(crops, columns.deviation, fmt::format("'{}' has {}", columns.mean, shape_of(mean)));
    if (mean.rate_hz)
      check_rate(crops, columns.deviation, *mean.rate_hz, fmt::format("the rate of '{}'", columns.mean));
  }

  const TextConfig& text = model.text;
  if (!columns.text_features.empty()) {
    const ColumnFormat& features = crops.columns.at(columns.text_features);
    if (features.shape.size() != 2 || frames_of(features) != text.tokens ||
        width_of(features) != text.width) {
      refuse_shape(crops, columns.text_features,
                   fmt::format("model.text_tokens and model.text_dim are ({}, {})", text.tokens, text.width));
    }
  }
  if (!columns.pooled_text.empty() &&
      crops.columns.at(columns.pooled_text).shape != Shape{text.stored_pooled_width}) {
    refuse_shape(crops, columns.pooled_text,
                 fmt::format("model.pooled_text_dim is {}", text.stored_pooled_width));
  }
  sample.output.of(maker_of(crops, columns.mean)).check_latents(model.latent_dim, mean.rate_hz);
}

void Config::check_values(const Dataset& split) const {
  if (columns.text.empty() || split.column(columns.text).as_text() != nullptr) return;
  throw UsageError({.file = split.source()}, fmt::format("the column '{}' holds no text", columns.text),
                   "name a column of text in data.text_column, or set model.text=stored for features");
}

std::optional<std::int64_t> Config::prompt_frames(const CropFormat& crops) const {
  return sample.frames ? sample.frames : frames_in_crops(crops, columns.mean);
}

}  // namespace flow

RecipeKind flow_recipe() { return {.name = "flow", .read = flow::read_config}; }

}  // namespace shardwave
