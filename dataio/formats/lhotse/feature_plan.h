#pragma once

#include <cstdint>
#include <string>

#include "shardwave/dataio/formats/lhotse/cut_fields.h"

namespace shardwave {

enum class FeatureStorage : std::uint8_t {
  kNone,
  kNumpyFile,
  kLilcomFile,
  kLilcomChunky,
  kNumpyHdf5,
  kLilcomHdf5,
  kChunkedLilcomHdf5,
};

/// Where the features of a cut are, as (frames, bins).
struct FeaturePlan {
  FeatureStorage storage = FeatureStorage::kNone;
  /// Empty for a cut that is only padding.
  std::string path;
  std::string key;
  /// So many stored frames from the `first` on, and then padding up to `frames`.
  std::int64_t first = 0;
  std::int64_t stored_frames = 0;
  std::int64_t frames = 0;
  std::int64_t bins = 0;
  float padding = 0;
  int rate_hz = 1;
  /// In samples.
  std::int64_t hop = 1;
};

/// Throws DataError for a cut without features, or one whose features Lhotse would have to compute.
FeaturePlan plan_of_features(const CutFields& fields, const Json& cut);

/// The fields of a row that this looks at.
std::span<const std::string> fields_of_feature_plans();

}  // namespace shardwave
