#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "shardwave/dataio/core/random.h"
#include "shardwave/dataio/dataset.h"

namespace shardwave {

/// A vector for each frame of a row.
struct FrameSource {
  std::int64_t width = 0;
  /// Unset for a column without a rate.
  std::optional<Rate> rate;
  /// Gives float32 (frames, width) for each row.
  std::function<std::vector<Array>(const Dataset& split, std::span<const std::uint64_t> rows)> read;
};

FrameSource mfcc_frames();
/// Throws UsageError if `dataset` cannot give them.
FrameSource column_frames(const Dataset& dataset, const std::string& column);

/// The vectors that semantic tokens stand for: frames, averaged over the time of each token.
class SemanticFeatures {
 public:
  /// Without a `rate`, each frame gives a token. Throws UsageError for one above that of the frames.
  SemanticFeatures(FrameSource source, std::optional<Rate> rate);

  const FrameSource& source() const { return source_; }
  std::optional<Rate> rate() const { return rate_; }

  /// float32 (tokens, width).
  Array of_frames(const Array& frames) const;
  /// About `count` of them, or all, from rows and places that are drawn at random.
  Array sample(const Dataset& split, std::int64_t count, RandomKey key, const Observer& observer) const;

 private:
  FrameSource source_;
  std::optional<Rate> rate_;
};

}  // namespace shardwave
