#pragma once

#include "shardwave/loaders/loader.h"
#include "shardwave/trainer/data/held_out.h"

namespace shardwave {

/// One rank's view of a run's data.
class TrainData {
 public:
  /// Opens the splits and checks that they fit the recipe and the ranks. `config` outlives this object.
  TrainData(const TrainConfig& config, const Ranks& ranks, const Observer& observer);

  const CropFormat& crops() const { return crops_; }
  Loader& training_loader() { return loader_; }
  const Loader& training_loader() const { return loader_; }
  const std::vector<RunSplit>& training_splits() const { return splits_; }
  std::vector<LoaderSource> training_sources() const;
  /// What the training loader was made from, without the ranks.
  DataSpec spec() const;
  /// Of a source that has no held-out split, the training split again.
  const HeldOut& validation() const { return validation_; }
  /// Whether the checksums of the training or validation data would take a pass over many files.
  bool is_slow_to_checksum() const { return is_slow_to_checksum_; }
  /// For check_agreement.
  Json facts(bool with_checksums) const;

  /// Moves the loader to where a checkpoint's was. Throws UsageError if that had other data or settings.
  /// Other weights hold from there on.
  void resume_at(const Json& loader_state);
  /// Excludes rows and skips steps as the config says, from where the loader stands.
  void change_order(std::int64_t last_step);

 private:
  CropFormat checked_crops() const;

  const TrainConfig& config_;
  std::vector<RunSplit> splits_;
  Loader loader_;
  CropFormat crops_;
  HeldOut validation_;
  bool is_slow_to_checksum_ = false;
};

}  // namespace shardwave
