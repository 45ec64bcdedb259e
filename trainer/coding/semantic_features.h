#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "shardwave/dataio/core/random.h"
#include "shardwave/dataio/dataset.h"
#include "shardwave/trainer/nn/spectral.h"

namespace shardwave {

/// The vectors that semantic tokens stand for: MFCCs of the audio, or the frames of a column, averaged over
/// the time of each token.
class SemanticFeatures {
 public:
  /// Without a `column` they are MFCCs. Without a `rate` there are 25 a second of those, or the column's own.
  /// Throws UsageError if `dataset` cannot give them.
  SemanticFeatures(const Dataset& dataset, std::optional<std::string> column, std::optional<Rate> rate);

  std::int64_t width() const { return width_; }
  /// Unset for a column without a rate.
  std::optional<Rate> rate() const { return rate_; }

  /// float32 (tokens, width).
  at::Tensor of_row(const Dataset& split, std::uint64_t row) const;
  /// About `count` of them, or all, from rows and places that are drawn at random.
  at::Tensor sample(const Dataset& split, std::int64_t count, RandomKey key, const Observer& observer) const;

 private:
  at::Tensor mfccs(const Dataset& split, std::uint64_t row) const;

  std::optional<std::string> column_;
  std::int64_t width_;
  std::optional<Rate> frame_rate_;
  std::optional<Rate> rate_;
  MelSpectrogram mel_;
  at::Tensor cosines_;  ///< (bands, coefficients).
};

}  // namespace shardwave
