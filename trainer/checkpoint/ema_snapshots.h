#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include "shardwave/trainer/checkpoint/checkpoints.h"

// The past averages of a post-hoc EMA, in a run's ema/. Each checkpoint lists those that lead up to it, with
// their checksums, so those of an abandoned future never enter a synthesis.
namespace shardwave {

struct EmaSnapshot {
  std::filesystem::path file;
  /// Its place in `ema.widths`.
  std::size_t average = 0;
  std::int64_t updates = 0;
};

/// Writes one, and returns its entry for the list.
Json write_ema_snapshot(const std::filesystem::path& run, std::size_t average, std::int64_t updates,
                        const NamedArrays& arrays);

/// Throws DataError for one that is missing or damaged.
std::vector<EmaSnapshot> ema_snapshots_of(const Checkpoint& checkpoint);
void copy_ema_snapshots(const Checkpoint& checkpoint, const std::filesystem::path& run);
void remove_other_ema_snapshots(const std::filesystem::path& run, const Json& list);

}  // namespace shardwave
