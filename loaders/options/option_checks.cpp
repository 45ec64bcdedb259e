#include "shardwave/loaders/options/option_checks.h"

#include <fmt/core.h>

#include <utility>

#include "shardwave/dataio/audio/convert/convert.h"
#include "shardwave/loaders/options/ranks.h"

namespace shardwave {
namespace {

constexpr std::int64_t kLargestBatch = 1 << 30;

template <class Number>
void within(Number value, const char* name, double least, double most) {
  if (static_cast<double>(value) >= least && static_cast<double>(value) <= most) return;
  throw UsageError({}, fmt::format("{} cannot be {}", name, value),
                   fmt::format("choose from {} to {}", least, most));
}

template <class Number>
void within(const std::optional<Number>& value, const char* name, double least, double most) {
  if (value) within(*value, name, least, most);
}

/// An option's name, and whether it is set.
using Choice = std::pair<const char*, bool>;

void not_together(Choice one, std::initializer_list<Choice> others) {
  for (const auto& [name, is_set] : others) {
    if (one.second && is_set)
      throw UsageError({}, fmt::format("both {} and {} are set", one.first, name), "leave one out");
  }
}

void needs(Choice one, Choice other) {
  if (one.second && !other.second)
    throw UsageError({}, fmt::format("{} is set, but {} is not", one.first, other.first),
                     "set both or neither");
}

void decide_ranks(LoaderOptions& options) {
  if (options.rank.has_value() != options.world_size.has_value()) {
    throw UsageError({}, "only one of rank and world_size is set",
                     "set both, or neither to take the launcher's");
  }
  const Ranks ranks =
      options.rank ? Ranks{*options.rank, options.world_size.value_or(1)} : ranks_from_any_launcher();
  within(ranks.world_size, "world_size", 1, 1 << 24);
  within(ranks.rank, "rank", 0, ranks.world_size - 1);
  options.rank = ranks.rank;
  options.world_size = ranks.world_size;
}

void decide_batch(LoaderOptions& options) {
  const Choice size{"batch_size", options.batch_size.has_value()};
  const Choice global_size{"global_batch_size", options.global_batch_size.has_value()};
  const Choice budget{"batch_seconds", options.batch_seconds.has_value()};
  const Choice global_budget{"global_batch_seconds", options.global_batch_seconds.has_value()};
  not_together(size, {global_size, budget, global_budget});
  not_together(global_size, {budget, global_budget});
  not_together(budget, {global_budget});
  const Choice has_budget{"batch_seconds", budget.second || global_budget.second};
  if (!size.second && !global_size.second && !has_budget.second)
    throw UsageError({}, "no batch size is set", "set batch_size, global_batch_size or batch_seconds");
  needs({"batch_multiple", options.batch_multiple.has_value()}, has_budget);
  needs({"bucket_padding", options.bucket_padding != LoaderOptions().bucket_padding}, has_budget);
  not_together(has_budget, {{"frames", options.frames.has_value()}, {"by_duration", options.by_duration}});

  const int ranks = options.world_size.value_or(1);
  const std::int64_t largest_share = kLargestBatch / ranks;
  within(options.batch_size, size.first, 1, static_cast<double>(largest_share));
  within(options.global_batch_size, global_size.first, 1, kLargestBatch);
  within(options.batch_seconds, budget.first, 1e-6, 1e9);
  within(options.global_batch_seconds, global_budget.first, 1e-6, 1e15);
  within(options.batch_multiple, "batch_multiple", 1, kLargestBatch);
  within(options.bucket_padding, "bucket_padding", 0, 1);
  if (has_budget.second) options.batch_multiple = options.batch_multiple.value_or(budget.second ? ranks : 1);
  if (const auto rows = std::exchange(options.batch_size, {})) options.global_batch_size = *rows * ranks;
  if (const auto seconds = std::exchange(options.batch_seconds, {}))
    options.global_batch_seconds = *seconds * ranks;
  if (options.global_batch_size && *options.global_batch_size < ranks) {
    throw UsageError({},
                     fmt::format("a global_batch_size of {} leaves some of the {} ranks no row",
                                 *options.global_batch_size, ranks),
                     "raise it, or use fewer ranks");
  }
}

void check_order(const LoaderOptions& options) {
  within(options.crops_per_row, "crops_per_row", 1, 1 << 16);
  within(options.epoch_steps, "epoch_steps", 1, 1e18);
  within(options.min_seconds, "min_seconds", 0, 1e9);
  within(options.max_seconds, "max_seconds", options.min_seconds.value_or(0), 1e9);
  within(options.frames, "frames", 1, 1e12);
  if (options.seconds && !(*options.seconds > 0))
    throw UsageError({}, fmt::format("a crop of {} seconds holds no audio", *options.seconds),
                     "raise seconds");
  const Choice seconds{"seconds", options.seconds.has_value()};
  const Choice repeats{"crops_per_row", options.crops_per_row > 1};
  const Choice replacement{"replacement", options.replacement};
  const Choice by_duration{"by_duration", options.by_duration};
  needs(by_duration, seconds);
  not_together(seconds, {{"frames", options.frames.has_value()}});
  not_together(replacement, {repeats, {"shuffle=none", options.shuffle == Shuffle::kNone}});
  not_together({"evaluate", options.evaluate},
               {repeats,
                replacement,
                by_duration,
                {"shuffle=uniform", options.shuffle == Shuffle::kUniform},
                {"epoch_steps", options.epoch_steps.has_value()},
                {"speeds", !options.speeds.empty()},
                {"gain_db", options.gain_db.has_value()},
                {"polarity_probability", options.polarity_probability > 0},
                {"channel_swap_probability", options.channel_swap_probability > 0}});
}

void check_augmentations(const LoaderOptions& options) {
  AudioTarget{options.sample_rate, options.channels, options.resampler}.check();
  for (const double speed : options.speeds) within(speed, "one of speeds", 0.25, 4);
  needs({"speeds", !options.speeds.empty()},
        {"seconds or batch_seconds", options.seconds || options.frames || options.global_batch_seconds});
  within(options.silence_db, "silence_db", -200, 0);
  within(options.peak_db, "peak_db", -200, 200);
  within(options.loudness_lufs, "loudness_lufs", -70, 0);
  not_together({"peak_db", options.peak_db.has_value()},
               {{"loudness_lufs", options.loudness_lufs.has_value()}});
  if (options.gain_db) {
    within(options.gain_db->first, "the least gain_db", -200, 200);
    within(options.gain_db->second, "the most gain_db", options.gain_db->first, 200);
  }
  within(options.polarity_probability, "polarity_probability", 0, 1);
  within(options.channel_swap_probability, "channel_swap_probability", 0, 1);
}

void check_running(const LoaderOptions& options) {
  within(options.threads, "threads", 1, 4096);
  within(options.io_threads, "io_threads", 1, 256);
  within(options.prefetch_batches, "prefetch_batches", 1, 4096);
  within(options.stall_seconds, "stall_seconds", 0.001, 1e9);
  within(options.timeout_seconds, "timeout_seconds", 0.001, 1e9);
  within(options.bad_row_budget, "bad_row_budget", 0, 1e19);
  needs({"cache_limit", options.cache_limit.has_value()}, {"cache_dir", !options.cache_dir.empty()});
  const Choice substitutes{"on_bad_row=substitute", options.on_bad_row == OnBadRow::kSubstitute};
  needs({"bad_row_log", !options.bad_row_log.empty()}, substitutes);
  needs({"bad_row_budget", options.bad_row_budget != LoaderOptions().bad_row_budget}, substitutes);
}

}  // namespace

LoaderOptions checked(LoaderOptions options) {
  decide_ranks(options);
  decide_batch(options);
  check_order(options);
  check_augmentations(options);
  check_running(options);
  return options;
}

}  // namespace shardwave
