#pragma once

#include <filesystem>
#include <string>

#include "shardwave/dataio/dataset.h"
#include "shardwave/dataio/options/source_spec.h"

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

  /// Describes a dataset with `cuts` as its split "train" and `val_cuts` as "val".
  SourceSpec locate(SourceSpec cuts) const;
  /// The files hold no rate. Throws UsageError if the cuts' durations and frames show another than ours.
  void check_rate(const Dataset& split) const;
};

}  // namespace shardwave
