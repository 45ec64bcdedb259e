#include "shardwave/trainer/data/held_out.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "shardwave/dataio/audio/convert/convert.h"
#include "shardwave/loaders/rows/used_column.h"
#include "shardwave/trainer/data/crop_format.h"
#include "shardwave/trainer/data/remedies.h"
#include "shardwave/trainer/recipes/shared/column_checks.h"

namespace shardwave {
namespace {

constexpr auto kUsualValidationSplits = std::to_array<const char*>({"val", "valid", "validation", "dev"});
/// How many rows are looked at to find long ones.
constexpr std::uint64_t kClipCandidates = 256;

/// Opens the training split only if it has to.
std::string find_validation_split(const TrainConfig& config, const Observer& observer) {
  if (config.val_split) return *config.val_split;
  return validation_split(config, open_split(config, config.loader.split, observer));
}

LoaderOptions fixed_options(LoaderOptions options, const CropFormat& crops, const Observer& observer) {
  if (crops.sample_rate_hz > 0) {
    options.sample_rate = crops.sample_rate_hz;
    options.channels = crops.channels;
  }
  // Not the run's seed, so that all runs are scored on the same crops.
  options.seed = 0;
  options.speeds.clear();
  options.gain_db.reset();
  options.polarity_probability = options.channel_swap_probability = 0;
  options.observer = observer;
  return options;
}

LoaderOptions on(const Ranks& ranks, LoaderOptions options) {
  options.rank = ranks.rank;
  options.world_size = ranks.world_size;
  return options;
}

/// What either format leaves open passes, as does a column that the loader converts as audio.
void check_like_training(const Dataset& dataset, const std::string& split, const LoaderOptions& options,
                         const CropFormat& own, const CropFormat& trained) {
  for (const UsedColumn& column : used_columns(dataset, options)) {
    if (column.arrays == nullptr || !trained.columns.contains(column.name)) continue;
    const auto refuse = [&](double found, const char* unit, double expected) {
      throw UsageError(
          {.file = dataset.source()},
          fmt::format("the column '{}' has {:g} {} in the split '{}', but {:g} in the training data",
                      column.name, found, unit, split, expected),
          "use data that was made in the same way as that");
    };
    const ColumnFormat& here = own.columns.at(column.name);
    const ColumnFormat& there = trained.columns.at(column.name);
    if (!column.is_whole && here.rate_hz && there.rate_hz && !is_same_rate(*here.rate_hz, *there.rate_hz))
      refuse(*here.rate_hz, "frames a second", *there.rate_hz);
    if (width_of(here) >= 0 && width_of(there) >= 0 && width_of(here) != width_of(there))
      refuse(static_cast<double>(width_of(here)), "values in a frame", static_cast<double>(width_of(there)));
  }
}

}  // namespace

Dataset open_split(const TrainConfig& config, const std::string& split, const Observer& observer) {
  return naming_keys(config, [&] {
    OpenOptions opening = config.opening;
    opening.split = split;
    opening.observer = observer;
    Dataset dataset = config.recipe->open(config.source, opening);
    // The loader would take arrays of that name too.
    if (std::ranges::count(config.loader.columns, "audio") > 0) dataset.audio();
    return dataset;
  });
}

std::string validation_split(const TrainConfig& config, const Dataset& training_set) {
  if (config.val_split) return *config.val_split;
  // "all" has the rows of the others.
  if (config.loader.split == "all") return config.loader.split;
  const auto* usual = std::ranges::find_first_of(kUsualValidationSplits, training_set.splits());
  return usual != kUsualValidationSplits.end() ? *usual : config.loader.split;
}

HeldOut::HeldOut(const TrainConfig& config, const CropFormat& crops, const std::optional<std::string>& split,
                 const Observer& observer)
    : config_(config),
      options_(fixed_options(config.loader, crops, observer)),
      split_(split ? *split : find_validation_split(config, observer)),
      dataset_(open_split(config, split_, observer)) {
  const CropFormat own = crop_format_of(shuffled({}), options_);
  config.recipe->check(own);
  check_like_training(dataset_, split_, options_, own, crops);
  config.recipe->check_values(dataset_);
}

Loader HeldOut::shuffled(const Ranks& ranks) const {
  return naming_keys(config_, [&] { return Loader(dataset_, on(ranks, options_)); });
}

Loader HeldOut::in_order(const Ranks& ranks, std::optional<std::int64_t> batch_size) const {
  LoaderOptions options = on(ranks, options_);
  options.evaluate = true;
  options.replacement = options.by_duration = false;
  options.crops_per_row = 1;
  options.shuffle = LoaderOptions().shuffle;
  if (batch_size && options.global_batch_size) options.global_batch_size = batch_size;
  return naming_keys(config_, [&] { return Loader(dataset_, options); });
}

void HeldOut::for_each_clip(std::uint64_t count,
                            const std::function<void(std::uint64_t, const Array&)>& take) const {
  const AudioColumn& audio = dataset_.audio();
  const std::uint64_t candidates = std::min(dataset_.rows(), std::max(count, kClipCandidates));
  const auto unless_bad = [&](std::uint64_t row, const auto& work) {
    try {
      naming_row(row, work);
    } catch (const DataError&) {
      if (options_.on_bad_row == OnBadRow::kFail) throw;
    }
  };
  std::set<std::pair<double, std::uint64_t>> longest_first;
  for (std::uint64_t i = 0; i < candidates; ++i) {
    const std::uint64_t row = i * dataset_.rows() / candidates;
    unless_bad(row, [&] { longest_first.emplace(-audio.format(row).seconds(), row); });
  }

  const int channels = options_.channels.value();
  const std::int64_t longest =
      std::max<std::int64_t>(1, std::llround(config_.run.sample_seconds * options_.sample_rate.value()));
  for (const auto& candidate : longest_first) {
    if (count == 0) break;
    std::optional<Array> clip;
    unless_bad(candidate.second, [&] {
      const auto decoder = converted(audio.open(candidate.second, local_storage()),
                                     {.sample_rate = options_.sample_rate, .channels = channels});
      const std::int64_t frames = std::min(decoder->format().frames, longest);
      const Array samples(DType::kFloat32, Shape{channels, frames});
      decoder->read(0, {.data = samples.values<float>().data(), .channels = channels, .frames = frames});
      clip = samples;
    });
    if (!clip) continue;
    take(candidate.second, *clip);
    --count;
  }
}

}  // namespace shardwave
