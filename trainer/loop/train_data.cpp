#include "shardwave/trainer/loop/train_data.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "shardwave/dataio/audio/convert.h"
#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/io/folders.h"

namespace shardwave {
namespace {

constexpr const char* kUsualValidationSplit = "val";
/// How many rows are looked at to find long ones.
constexpr std::uint64_t kSampleCandidates = 256;

LoaderOptions options_for(const TrainConfig& config, const Ranks& ranks, const Observer& observer) {
  if (config.global_batch_size < ranks.world_size) {
    throw UsageError({},
                     fmt::format("data.global_batch_size={} leaves some of the {} ranks without a crop",
                                 config.global_batch_size, ranks.world_size),
                     "raise it, or use fewer ranks");
  }
  // The samples would join the dataset, and the run could not be resumed on the changed data.
  if (is_within(config.run.dir, config.source)) {
    throw UsageError({.file = config.run.dir}, "run.dir lies inside data.source",
                     "choose a folder outside the data");
  }
  LoaderOptions options = config.loader;
  options.rank = ranks.rank;
  options.world_size = ranks.world_size;
  options.observer = observer;
  if (options.on_bad_row == OnBadRow::kSubstitute) options.bad_row_log = config.run.dir / "bad-rows.jsonl";
  return options;
}

Dataset open_training_set(const TrainConfig& config, const Observer& observer) {
  Dataset dataset(config.source,
                  {.split = config.loader.split, .root = config.loader.root, .observer = observer});
  dataset.audio();  // The loader would take arrays of that name too.
  return dataset;
}

Dataset open_validation_set(const TrainConfig& config, const Dataset& training_set,
                            const Observer& observer) {
  const std::vector<std::string>& splits = training_set.splits();
  if (config.val_split || std::ranges::find(splits, kUsualValidationSplit) != splits.end()) {
    return Dataset(config.source, {.split = config.val_split.value_or(kUsualValidationSplit),
                                   .root = config.loader.root,
                                   .observer = observer});
  }
  return training_set;
}

std::int64_t frames_in(double seconds, int sample_rate_hz) {
  return std::max<std::int64_t>(1, std::llround(seconds * sample_rate_hz));
}

}  // namespace

TrainData::TrainData(const TrainConfig& config, const Ranks& ranks, const Observer& observer)
    : config_(config),
      options_(options_for(config, ranks, observer)),
      loader_(open_training_set(config, observer), options_),
      crops_{.sample_rate_hz = loader_.sample_rate(),
             .channels = loader_.channels(),
             .frames = frames_in(options_.seconds.value(), loader_.sample_rate())},
      validation_set_(open_validation_set(config, loader_.dataset(), observer)) {
  config.recipe->check(crops_);
  validation_loader();  // Its checks.
}

Loader TrainData::validation_loader() const {
  LoaderOptions options = options_;
  options.sample_rate = crops_.sample_rate_hz;
  options.channels = crops_.channels;
  // Not the run's seed, so that all runs are scored on the same crops.
  options.seed = 0;
  // Its steps are not the run's.
  options.bad_row_log.clear();
  return {validation_set_, options};
}

std::vector<Array> TrainData::sample_clips() const {
  const AudioColumn& audio = validation_set_.audio();
  const auto wanted = static_cast<std::uint64_t>(config_.run.samples);
  const std::uint64_t candidates = std::min(validation_set_.rows(), std::max(wanted, kSampleCandidates));
  const auto unless_bad = [&](std::uint64_t row, const auto& work) {
    try {
      naming_row(row, work);
    } catch (const DataError&) {
      if (options_.on_bad_row == OnBadRow::kFail) throw;
    }
  };
  std::set<std::pair<double, std::uint64_t>> longest_first;
  for (std::uint64_t i = 0; i < candidates; ++i) {
    const std::uint64_t row = i * validation_set_.rows() / candidates;
    unless_bad(row, [&] { longest_first.emplace(-audio.format(row).seconds(), row); });
  }

  std::vector<Array> clips;
  for (const auto& candidate : longest_first) {
    if (clips.size() == wanted) break;
    unless_bad(candidate.second, [&] {
      const auto decoder = converted(audio.open(candidate.second, local_storage()),
                                     {.sample_rate = crops_.sample_rate_hz, .channels = crops_.channels});
      const std::int64_t frames =
          std::min(decoder->format().frames, frames_in(config_.run.sample_seconds, crops_.sample_rate_hz));
      const Array clip(DType::kFloat32, Shape{crops_.channels, frames});
      decoder->read(0, {.data = clip.values<float>().data(), .channels = crops_.channels, .frames = frames});
      clips.push_back(clip);
    });
  }
  return clips;
}

}  // namespace shardwave
