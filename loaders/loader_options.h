#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/dataio/audio/resampler.h"
#include "shardwave/dataio/core/progress.h"
#include "shardwave/dataio/io/storage.h"

namespace shardwave {

struct LoaderOptions {
  std::string split = "train";
  /// Where a manifest's relative paths start.
  std::filesystem::path root;
  /// Empty: all audio and arrays.
  std::vector<std::string> columns;

  /// Set one of the two: rows per rank, or rows over all ranks. The order depends only on the second.
  std::optional<std::int64_t> batch_size;
  std::optional<std::int64_t> global_batch_size;
  std::uint64_t seed = 0;
  /// Each row gives so many crops in an epoch, within a few batches of each other.
  int crops_per_row = 1;

  /// Length of each crop. Shorter rows are padded with zeros. Unset: whole rows, which must be of one length.
  std::optional<double> seconds;
  /// Unset, these are the dataset's own, which must then be the same in all rows.
  std::optional<int> sample_rate;
  std::optional<int> channels;
  ResamplerKind resampler = ResamplerKind::kAuto;

  /// A folder on this node's disk, shared by its ranks. Empty: read the source directly.
  std::filesystem::path cache_dir;
  /// In bytes. Unset: nine tenths of what its disk has room for.
  std::optional<std::uint64_t> cache_limit;
  /// Where the source's bytes come from. It outlives the loader.
  const Storage* storage = &local_storage();

  /// Unset, these come from the launcher's environment.
  std::optional<int> rank;
  std::optional<int> world_size;

  /// Unset: this rank's share of the node's CPUs.
  std::optional<int> threads;
  /// Threads that fetch into the cache.
  int io_threads = 4;
  /// Batches made ahead of the caller, which bounds the loader's memory.
  int prefetch_batches = 4;

  Observer observer;
};

}  // namespace shardwave
