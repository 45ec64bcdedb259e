#pragma once

#include <functional>
#include <optional>
#include <string>

#include "shardwave/loaders/loader.h"
#include "shardwave/loaders/options/ranks.h"
#include "shardwave/trainer/config/train_config.h"

namespace shardwave {

/// A split of `data.source`, which must have the recipe's audio if it wants any.
Dataset open_split(const TrainConfig& config, const std::string& split, const Observer& observer);

/// `data.val_split`, else the first of `val`, `valid`, `validation` and `dev` that the source has, else the
/// training split.
std::string validation_split(const TrainConfig& config, const Dataset& training_set);

/// A split that is scored or sampled: always with the same crops, and without random augmentations.
class HeldOut {
 public:
  /// With no `split`, the validation split. Checks it against the recipe. `config` outlives this object.
  HeldOut(const TrainConfig& config, const CropFormat& crops, const std::optional<std::string>& split,
          const Observer& observer);

  const Dataset& dataset() const { return dataset_; }
  /// The name that was asked for. A recipe may find it in a source of its own, where it has another.
  const std::string& split() const { return split_; }

  /// Batches like those of training, without end.
  Loader shuffled(const Ranks& ranks) const;
  /// Each row once, with a mask. `batch_size` replaces the run's, unless that is a budget of seconds.
  Loader in_order(const Ranks& ranks, std::optional<std::int64_t> batch_size = {}) const;
  /// Gives the row and the opening, as (channels, frames), of so many long rows.
  void for_each_clip(std::uint64_t count, const std::function<void(std::uint64_t, const Array&)>& take) const;

 private:
  const TrainConfig& config_;
  LoaderOptions options_;
  std::string split_;
  Dataset dataset_;
};

}  // namespace shardwave
