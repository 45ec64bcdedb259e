#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace shardwave {

struct PlannedCrop {
  std::int64_t slot = 0;
  std::int64_t source = 0;
  /// Unset for the padding of an evaluation.
  std::optional<std::uint64_t> row;
  /// NaN for a row that is known to be unreadable.
  double start_s = 0;
  /// The further rows that its transforms read, in all views. The transforms' own sources count on from the
  /// loader's.
  std::vector<PlannedCrop> partners;
  /// With `views`, the start of each.
  std::vector<double> view_starts_s;
};

/// Values of `cache_limit` for one node, in bytes.
struct CacheSizes {
  /// Holds the batches in the making.
  std::uint64_t least = 0;
  /// Keeps all that the node reads.
  std::uint64_t whole_share = 0;
};

/// Totals since the loader was made. Times are summed over threads, and no stage's includes another's.
struct LoaderTimings {
  /// Handed out.
  std::int64_t batches = 0;
  std::int64_t rows = 0;
  std::int64_t substitutions = 0;
  std::uint64_t source_bytes = 0;

  /// On the I/O threads, ahead of the decoding.
  double fetch_s = 0;
  /// On the decoding threads, from the source or the cache.
  double read_s = 0;
  /// With resampling and mixing.
  double decode_s = 0;
  double augment_s = 0;
  /// Types, layouts and padding.
  double convert_s = 0;
  /// The caller's, for batches that were not ready.
  double wait_s = 0;
  int threads = 0;
  /// The parts of `augment_s`, with the name of each transform.
  std::vector<std::pair<std::string, double>> transform_s;
};

}  // namespace shardwave
