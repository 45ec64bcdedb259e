#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "shardwave/dataio/columns/audio_files.h"

namespace shardwave {

struct PickedClip {
  std::uint64_t row = 0;
  /// Only its length, rate and channels are taken.
  bool is_silent = false;
};

/// A column of so many rows, each of which is a row of `files`. Columns that pick from the same files share
/// one index and one check for changes. All files are scanned at once.
std::unique_ptr<AudioColumn> picked_clips(std::shared_ptr<const ExcerptColumn> files, std::uint64_t rows,
                                          std::function<PickedClip(std::uint64_t row)> pick);

}  // namespace shardwave
