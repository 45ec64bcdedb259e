#pragma once

#include <filesystem>
#include <string>

#include "shardwave/dataio/dataset.h"

namespace shardwave {

/// Lhotse cuts, each with a .pt file of (codebooks, frames) and a .txt file under the id of its first
/// supervision.
struct LhotseCodes {
  std::filesystem::path folder;
  /// Empty if there are none.
  std::filesystem::path val_cuts;
  std::string codes_column;
  std::string text_column;
  double frame_rate_hz = 0;

  /// With `train_cuts` as the split "train", and `val_cuts` as "val". Only a dataset.json can give files a
  /// rate, so one is kept in the index folder.
  Dataset open(const std::string& train_cuts, const OpenOptions& options) const;
  /// The files hold no rate. Throws UsageError if the cuts' durations and frames show another than ours.
  void check_rate(const Dataset& split) const;
};

}  // namespace shardwave
