#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "shardwave/dataio/options/given_options.h"
#include "shardwave/loaders/options/loader_options.h"
#include "shardwave/loaders/options/ranks.h"

namespace shardwave {
namespace {

void decide_ranks(LoaderOptions& options) {
  if (options.rank.has_value() != options.world_size.has_value()) {
    throw UsageError({}, fmt::format("only one of {} and {} is set", option("rank"), option("world_size")),
                     "set both, or neither to take the launcher's");
  }
  Ranks ranks =
      options.rank ? Ranks{*options.rank, options.world_size.value_or(1)} : ranks_from_any_launcher();
  Option(ranks.rank, "rank", "", {0, ranks.world_size - 1.0}).check();
  options.rank = ranks.rank;
  options.world_size = ranks.world_size;
}

void decide_batch(LoaderOptions& options, const GivenOptions& given) {
  given.one_at_most({"batch_size", "global_batch_size", "batch_seconds", "global_batch_seconds"});
  const bool has_budget = options.batch_seconds || options.global_batch_seconds;
  if (!options.batch_size && !options.global_batch_size && !has_budget) {
    throw UsageError({}, "no batch size is set",
                     fmt::format("set {}, {} or {}", option("batch_size"), option("global_batch_size"),
                                 option("batch_seconds")));
  }
  for (const char* id : {"batch_multiple", "bucket_padding"})
    given.needs(id, {"batch_seconds", "global_batch_seconds"});
  for (const char* id : {"frames", "by_duration"})
    given.one_at_most({"batch_seconds", "global_batch_seconds", id});

  const int ranks = options.world_size.value_or(1);
  const std::int64_t largest_share = kLargestBatch / ranks;
  Option(options.batch_size, "batch_size", "", {1, static_cast<double>(largest_share)}).check();
  if (has_budget) options.batch_multiple = options.batch_multiple.value_or(options.batch_seconds ? ranks : 1);
  if (const auto rows = std::exchange(options.batch_size, {})) options.global_batch_size = *rows * ranks;
  if (const auto seconds = std::exchange(options.batch_seconds, {}))
    options.global_batch_seconds = *seconds * ranks;
  if (options.global_batch_size && *options.global_batch_size < ranks) {
    throw UsageError(
        {},
        fmt::format("{} leaves some of the {} ranks without a row",
                    option("global_batch_size", std::to_string(*options.global_batch_size)), ranks),
        "raise it, or use fewer ranks");
  }
}

void check_combinations(LoaderOptions& options, const GivenOptions& given) {
  Option(options.max_seconds, "max_seconds", "", {options.min_seconds.value_or(0), 1e9}).check();
  if (options.seconds && *options.seconds <= 0)
    throw UsageError({}, fmt::format("a crop of {} seconds holds no audio", *options.seconds),
                     "raise " + option("seconds"));
  given.needs("by_duration", {"seconds"});
  given.needs("speeds", {"seconds", "frames", "batch_seconds", "global_batch_seconds"});
  given.needs("cache_limit", {"cache_dir"});
  for (const char* id : {"bad_row_log", "bad_row_budget"}) given.needs(id, {"on_bad_row=substitute"});
  given.needs("class_separator", {"class_fields", "balance"});
  for (const auto& [field, names] : options.classes) {
    if (std::ranges::count(options.class_fields, field) == 0)
      throw UsageError({},
                       fmt::format("{} names '{}', which is not among the {}", option("classes"), field,
                                   option("class_fields")),
                       "name it in both");
  }
  given.one_at_most({"balance", "by_duration"});
  given.one_at_most({"balance", "shuffle=none"});
  given.one_at_most({"seconds", "frames"});
  given.one_at_most({"peak_db", "loudness_lufs"});
  given.one_at_most({"replacement", "crops_per_row"});
  given.one_at_most({"replacement", "shuffle=none"});
  given.one_at_most({"evaluate", "shuffle=uniform"});
  for (const Option& row : options_of(options)) {
    const bool is_asked_for = row.effect == Effect::kAugmentation && options.augment_evaluation;
    if (row.effect >= Effect::kDraws && !is_asked_for) given.one_at_most({"evaluate", row.id});
  }
}

}  // namespace

LoaderOptions checked(LoaderOptions options) {
  const GivenOptions given(options_of(options), default_loader_options());
  decide_ranks(options);
  decide_batch(options, given);
  check_combinations(options, given);
  return options;
}

}  // namespace shardwave
