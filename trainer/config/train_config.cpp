#include "shardwave/trainer/config/train_config.h"

#include <fmt/core.h>

#include <algorithm>

#include "shardwave/dataio/core/byte_size.h"
#include "shardwave/dataio/core/limits.h"
#include "shardwave/trainer/config/settings.h"

namespace shardwave {
namespace {

using Integer = std::int64_t;

constexpr Integer kMaxThreads = 4096;
constexpr Integer kMaxBatch = 1'000'000;
constexpr double kMaxSeconds = 3600;

std::optional<int> optional_count(Settings& settings, const std::string& key, Integer most) {
  const std::optional<Integer> value = settings.optional_number<Integer>(key, {1, most});
  return value ? std::optional(static_cast<int>(*value)) : std::nullopt;
}

void read_data(Settings& settings, TrainConfig& config) {
  config.source = settings.path("data.source");
  settings.require("data.source", "FOLDER");
  config.loader.root = settings.path("data.root");
  config.loader.split = settings.text("data.split", "train");
  config.val_split = settings.optional_text("data.val_split");
  config.global_batch_size = settings.number<Integer>("data.global_batch_size", 16, {1, kMaxBatch});
  config.loader.global_batch_size = config.global_batch_size;
  config.loader.columns = {"audio"};
  config.loader.seconds = settings.number("data.seconds", 1.0, {0.001, kMaxSeconds});
  config.loader.sample_rate = optional_count(settings, "data.sample_rate", kMaxSampleRateHz);
  config.loader.channels = optional_count(settings, "data.channels", kMaxChannels);
  config.loader.cache_dir = settings.path("data.cache_dir");
  if (const std::optional<std::string> limit = settings.optional_text("data.cache_limit")) {
    config.loader.cache_limit = parse_bytes(*limit, "data.cache_limit");
  }
  config.loader.crops_per_row =
      static_cast<int>(settings.number<Integer>("data.crops_per_row", 1, {1, 1 << 16}));
  if (settings.choice("data.on_bad_row", {"fail", "substitute"}) == "substitute")
    config.loader.on_bad_row = OnBadRow::kSubstitute;
  config.loader.bad_row_budget =
      settings.number<Integer>("data.bad_row_budget", config.loader.bad_row_budget);
  config.loader.threads = optional_count(settings, "data.threads", kMaxThreads);
}

RunConfig read_run(Settings& settings) {
  RunConfig run{.dir = settings.path("run.dir"),
                .log_every = settings.number<Integer>("run.log_every", 25),
                .eval_every = settings.number<Integer>("run.eval_every", 2000),
                .eval_batches = settings.number<Integer>("run.eval_batches", 25, {0, kMaxBatch}),
                .checkpoint_every = settings.number<Integer>("run.checkpoint_every", 2000),
                .keep_checkpoints = settings.number<Integer>("run.keep_checkpoints", 3),
                .samples = settings.number<Integer>("run.samples", 4),
                .sample_seconds = settings.number("run.sample_seconds", 5.0, {0.001, kMaxSeconds})};
  settings.require("run.dir", "FOLDER");
  return run;
}

}  // namespace

TrainConfig load_train_config(const std::string& path, std::span<const std::string> overrides) {
  Settings settings(path, read_config_entries(path, overrides));
  TrainConfig config;
  config.recipe = read_recipe(settings);
  config.schedule = read_schedule(settings);
  read_data(settings, config);
  config.steps = settings.number<Integer>("train.steps", 100'000, {1, 1'000'000'000});
  config.seed = static_cast<std::uint64_t>(settings.number<Integer>("train.seed", 0));
  config.loader.seed = config.seed;
  config.threads = optional_count(settings, "train.threads", kMaxThreads);
  config.run = read_run(settings);
  settings.choice("parallel.strategy", {"ddp"});
  config.timeout = std::chrono::seconds(settings.number<Integer>("parallel.timeout_s", 1800, {1, 1'000'000}));
  settings.finish();
  config.resolved = settings.resolved();
  return config;
}

std::vector<std::string> changes_since(const Json& saved, const TrainConfig& config,
                                       const std::string& checkpoint) {
  std::vector<std::string> fixed = config.recipe->fixed_sections();
  fixed.insert(fixed.end(), {"recipe", "train.seed", "data.split", "data.global_batch_size", "data.seconds",
                             "data.crops_per_row", "data.sample_rate", "data.channels"});
  std::vector<std::string> changes;
  for (const auto& item : config.resolved.items()) {
    const std::string& key = item.key();
    // A key that the checkpoint lacks is newer than it.
    if (!saved.contains(key) || saved[key] == item.value()) continue;
    const std::string before = to_text(saved[key]);
    std::string change = fmt::format("{} was {} and is now {}", key, before, to_text(item.value()));
    if (std::ranges::any_of(
            fixed, [&](const std::string& name) { return key == name || key.starts_with(name + "."); })) {
      throw UsageError({.file = checkpoint}, "cannot resume: " + change,
                       fmt::format("set it back to {}, or start a new run with another run.dir", before));
    }
    changes.push_back(std::move(change));
  }
  return changes;
}

}  // namespace shardwave
