#include "shardwave/trainer/config/data_config.h"

#include "shardwave/dataio/core/byte_size.h"
#include "shardwave/dataio/core/limits.h"
#include "shardwave/trainer/config/limits.h"
#include "shardwave/trainer/config/train_config.h"

namespace shardwave {
namespace {

using Integer = std::int64_t;

/// Reads two keys of which one at most may be set. The user's choice overrules the other's default.
void choose_one(Settings& settings, const std::string& one, const std::string& other) {
  settings.check(!settings.is_given(one) || !settings.is_given(other), other,
                 "cannot be combined with " + one,
                 "unset one of them, by adding " + one + "= or " + other + "= to the command");
  if (settings.is_given(one)) settings.prefer({{other, ""}});
  if (settings.is_given(other)) settings.prefer({{one, ""}});
}

void read_batches(Settings& settings, TrainConfig& config) {
  LoaderOptions& loader = config.loader;
  choose_one(settings, "data.global_batch_size", "data.global_batch_seconds");
  loader.global_batch_seconds = settings.optional_number<double>("data.global_batch_seconds", {.low = 0.001});
  if (loader.global_batch_seconds) {
    settings.optional_number<Integer>("data.global_batch_size", {});
  } else {
    config.global_batch_size = settings.number<Integer>("data.global_batch_size", 16, {1, kMaxBatch});
    loader.global_batch_size = config.global_batch_size;
  }
  loader.batch_multiple = settings.optional_number<Integer>("data.batch_multiple", {1, kMaxBatch});
  loader.bucket_padding = settings.number("data.bucket_padding", loader.bucket_padding, {0, 1});

  choose_one(settings, "data.seconds", "data.frames");
  loader.seconds = settings.optional_number<double>("data.seconds", kSeconds);
  loader.frames = settings.optional_number<Integer>("data.frames", {.low = 1});
  loader.sample_rate = optional_count(settings, "data.sample_rate", kMaxSampleRateHz);
  loader.channels = optional_count(settings, "data.channels", kMaxChannels);
}

void read_order(Settings& settings, TrainConfig& config) {
  LoaderOptions& loader = config.loader;
  loader.crops_per_row = static_cast<int>(settings.number<Integer>("data.crops_per_row", 1, {1, 1 << 16}));
  loader.shuffle = settings.one_of<Shuffle>("data.shuffle", {"lanes", "uniform", "none"});
  loader.replacement = settings.flag("data.replacement", false);
  loader.by_duration = settings.flag("data.by_duration", false);
  loader.where = settings.texts("data.where");
  loader.min_seconds = settings.optional_number<double>("data.min_seconds", {});
  loader.max_seconds = settings.optional_number<double>("data.max_seconds", {});

  config.order_changes = {.exclude = settings.path("data.exclude"),
                          .exclude_rows = settings.numbers<Integer>("data.exclude_rows", {}, {}),
                          .skip_steps = settings.numbers<Integer>("data.skip_steps", {}, {})};
  const std::vector<Integer>& skips = config.order_changes.skip_steps;
  settings.check(
      skips.size() % 2 == 0 && std::ranges::adjacent_find(skips, std::greater_equal()) == skips.end(),
      "data.skip_steps", "is no rising list of pairs",
      "give a first step and an end for each range, such as [1200, 1300]");
}

void read_augmentations(Settings& settings, LoaderOptions& loader) {
  constexpr Bounds<double> kLevel{-200, 200};
  loader.speeds = settings.numbers<double>("data.speeds", {}, {});
  loader.silence_db = settings.optional_number("data.silence_db", kLevel);
  loader.peak_db = settings.optional_number("data.peak_db", kLevel);
  loader.loudness_lufs = settings.optional_number("data.loudness_lufs", kLevel);
  const std::vector<double> gains = settings.numbers<double>("data.gain_db", {}, kLevel);
  settings.check(gains.empty() || gains.size() == 2, "data.gain_db", "is no pair",
                 "give the least and the most, such as [-6, 0]");
  if (gains.size() == 2) loader.gain_db = {gains[0], gains[1]};
  loader.polarity_probability = settings.number("data.polarity_probability", 0.0, {0, 1});
  loader.channel_swap_probability = settings.number("data.channel_swap_probability", 0.0, {0, 1});
}

void read_reading(Settings& settings, LoaderOptions& loader) {
  loader.cache_dir = settings.path("data.cache_dir");
  if (const std::optional<std::string> limit = settings.optional_text("data.cache_limit"))
    loader.cache_limit = parse_bytes(*limit, "data.cache_limit");
  loader.on_bad_row = settings.one_of<OnBadRow>("data.on_bad_row", {"fail", "substitute"});
  loader.bad_row_budget = settings.number<Integer>("data.bad_row_budget", loader.bad_row_budget);
  loader.threads = optional_count(settings, "data.threads", kMaxThreads);
  loader.io_threads =
      static_cast<int>(settings.number<Integer>("data.io_threads", loader.io_threads, {1, 256}));
  loader.prefetch_batches =
      static_cast<int>(settings.number<Integer>("data.prefetch_batches", loader.prefetch_batches, {1, 1024}));
}

OpenOptions read_opening(Settings& settings) {
  const auto text = [&](const char* key) { return settings.optional_text(key).value_or(""); };
  OpenOptions opening{.root = settings.path("data.root"),
                      .fields = {.path = text("data.path_field"),
                                 .offset = text("data.offset_field"),
                                 .duration = text("data.duration_field"),
                                 .end = text("data.end_field")},
                      .time_unit = text("data.time_unit")};
  for (const Integer channel : settings.numbers<Integer>("data.select_channels", {}, {0, kMaxChannels - 1}))
    opening.select_channels.push_back(static_cast<int>(channel));
  opening.old_reading = settings.flag("data.old_reading", false);
  return opening;
}

}  // namespace

void read_data(Settings& settings, TrainConfig& config) {
  config.source = settings.path("data.source");
  settings.require("data.source", "FOLDER");
  config.opening = read_opening(settings);
  config.loader.root = config.opening.root;
  config.loader.split = settings.text("data.split", "train");
  config.val_split = settings.optional_text("data.val_split");
  config.test_split = settings.optional_text("data.test_split");
  config.loader.columns = {"audio"};
  read_batches(settings, config);
  read_order(settings, config);
  read_augmentations(settings, config.loader);
  read_reading(settings, config.loader);
}

}  // namespace shardwave
