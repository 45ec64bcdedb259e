#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

#include "shardwave/dataio/core/json_fwd.h"
#include "shardwave/dataio/table/column.h"

// Each tally takes rows by add(), which throws DataError for a bad one and then changes nothing, and takes
// the tally of later rows by merge().
namespace shardwave {

class LevelTally {
 public:
  void add(const AudioColumn& audio, std::uint64_t row);
  void merge(const LevelTally& later);
  Json describe() const;

 private:
  std::vector<double> loudness_lufs_;
  std::vector<double> peaks_db_;
  std::uint64_t clipped_samples_ = 0;
  std::uint64_t clipped_rows_ = 0;
  std::uint64_t silent_rows_ = 0;
  double seconds_ = 0;
  double silent_seconds_ = 0;
};

class MomentTally {
 public:
  void add(const ArrayColumn& arrays, std::uint64_t row);
  void merge(const MomentTally& later);
  Json describe() const;

 private:
  /// Of all channels together, for rows that differ in their number.
  MomentTally pooled() const;

  std::uint64_t frames_ = 0;
  std::vector<double> means_;
  /// Sums of squared distances from the mean.
  std::vector<double> squares_;
  double least_ = HUGE_VAL;
  double most_ = -HUGE_VAL;
};

class TokenTally {
 public:
  void add(const ArrayColumn& arrays, std::uint64_t row);
  void merge(const TokenTally& later);
  Json describe() const;

 private:
  /// For each codebook and token.
  std::vector<std::vector<std::uint64_t>> counts_;
  /// Negative, as padding often is, or too large for a token.
  std::uint64_t others_ = 0;
  double least_ = HUGE_VAL;
  double most_ = -HUGE_VAL;
};

}  // namespace shardwave
