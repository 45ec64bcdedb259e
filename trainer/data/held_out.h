#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/loaders/loader.h"
#include "shardwave/loaders/options/ranks.h"
#include "shardwave/trainer/config/train_config.h"
#include "shardwave/trainer/recipes/recipe_config.h"

namespace shardwave {

/// A split of one of a run's sources.
struct RunSplit {
  const RunSource* of;
  /// The name that was asked for. A recipe may find it in a source of its own, where it has another.
  std::string split;
  /// Where the recipe has found it.
  SourceSpec spec;
  LoaderSource opened;

  /// Throws UsageError for values that the recipe cannot take.
  void check_for(const RecipeConfig& recipe) const;
};

/// It must have the recipe's audio, if that wants any.
RunSplit open_split(const TrainConfig& config, const RunSource& source, const std::string& split,
                    const Observer& observer);

/// Splits that are scored or sampled: always with the same crops, and without random augmentations unless
/// `augment_evaluation` asks for them.
class HeldOut {
 public:
  /// That split of each source that has it. With no `split`, each source's `val_split`, else the first of
  /// `val`, `valid`, `validation` and `dev` that it has, else its training split. Checks them against the
  /// recipe. `config` outlives this object.
  HeldOut(const TrainConfig& config, const CropFormat& crops, const std::optional<std::string>& split,
          const Observer& observer);

  const std::vector<RunSplit>& splits() const { return splits_; }
  std::uint64_t rows() const;
  /// The same for other splits of the run.
  HeldOut on(std::vector<RunSplit> splits) const;
  HeldOut only(const RunSplit& split) const { return on({split}); }

  /// Batches like those of training, without end.
  Loader shuffled(const Ranks& ranks) const { return loader_with(options_, ranks); }
  /// Each row once, with a mask. `batch_size` replaces the run's, unless that is a budget of seconds.
  Loader in_order(const Ranks& ranks, std::optional<std::int64_t> batch_size = {}) const;

  using TakeClip = std::function<void(std::size_t split, std::uint64_t row, const Array& opening)>;
  /// Gives so many long rows, from the splits in turn, as (channels, frames).
  void for_each_clip(std::uint64_t count, const TakeClip& take) const;

 private:
  Loader loader_with(LoaderOptions options, const Ranks& ranks) const;

  const TrainConfig& config_;
  LoaderOptions options_;
  std::vector<RunSplit> splits_;
};

}  // namespace shardwave
