#pragma once

#include <optional>
#include <vector>

#include "shardwave/dataio/core/array.h"
#include "shardwave/dataio/dataset.h"
#include "shardwave/loaders/loader.h"
#include "shardwave/loaders/ranks.h"
#include "shardwave/trainer/config/train_config.h"

namespace shardwave {

/// One rank's view of a run's data.
class TrainData {
 public:
  /// Opens the splits and checks that they fit the recipe and the ranks. Reads no audio.
  /// `config` outlives this object.
  TrainData(const TrainConfig& config, const Ranks& ranks, const Observer& observer);

  const CropFormat& crops() const { return crops_; }
  Loader& training_loader() { return loader_; }
  const Dataset& training_set() const { return loader_.dataset(); }
  /// The training set again, if the source has no held-out split.
  const Dataset& validation_set() const { return validation_set_; }

  /// Starts at the same crops each time.
  Loader validation_loader() const;
  /// The openings of some long validation rows, as (channels, frames).
  std::vector<Array> sample_clips() const;

 private:
  const TrainConfig& config_;
  LoaderOptions options_;
  Loader loader_;
  CropFormat crops_;
  Dataset validation_set_;
};

}  // namespace shardwave
