#include "shardwave/trainer/loop/train_data.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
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
  return {validation_set_, options};
}

std::vector<Array> TrainData::sample_clips() const {
  const AudioColumn& audio = validation_set_.audio();
  const auto wanted = static_cast<std::uint64_t>(config_.run.samples);
  const std::uint64_t candidates = std::min(validation_set_.rows(), std::max(wanted, kSampleCandidates));
  std::vector<std::uint64_t> rows(candidates);
  for (std::uint64_t i = 0; i < candidates; ++i) rows[i] = i * validation_set_.rows() / candidates;
  std::ranges::sort(rows, {},
                    [&](std::uint64_t row) { return std::pair(-audio.format(row).seconds(), row); });
  rows.resize(std::min(wanted, candidates));

  std::vector<Array> clips;
  for (const std::uint64_t row : rows) {
    naming_row(row, [&] {
      const auto decoder = converted(audio.open(row, local_storage()),
                                     {.sample_rate = crops_.sample_rate_hz, .channels = crops_.channels});
      const std::int64_t frames =
          std::min(decoder->format().frames, frames_in(config_.run.sample_seconds, crops_.sample_rate_hz));
      const Array& clip = clips.emplace_back(DType::kFloat32, Shape{crops_.channels, frames});
      decoder->read(0, {.data = clip.values<float>().data(), .channels = crops_.channels, .frames = frames});
    });
  }
  return clips;
}

}  // namespace shardwave
