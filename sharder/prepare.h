#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/dataio/audio/convert.h"
#include "shardwave/dataio/audio/pcm.h"
#include "shardwave/dataio/io/file_system.h"
#include "shardwave/dataio/open_options.h"

namespace shardwave {

struct PrepareOptions {
  /// How to open the source. Its `split` is not used.
  OpenOptions source;
  /// Unset: all splits of the source.
  std::optional<std::string> split;

  AudioTarget audio;
  PcmEncoding encoding = PcmEncoding::kPcm16;
  /// The share of the recordings in "train" that go to "val", chosen by a hash of their names.
  double val_fraction = 0;
  /// A shard ends with the row that takes it to this size.
  std::uint64_t shard_bytes = std::uint64_t{1} << 30U;
  /// Leave out rows that cannot be decoded, with a warning for each. Otherwise the first is thrown.
  bool skip_bad_rows = false;
};

struct PreparedSplit {
  std::string name;
  std::uint64_t rows = 0;
  double seconds = 0;
  std::uint64_t bytes = 0;
};

struct PrepareResult {
  std::vector<PreparedSplit> splits;
  std::uint64_t skipped_rows = 0;
  std::uint64_t clipped_samples = 0;
  /// The folder already held this very dataset, and nothing was written.
  bool was_up_to_date = false;
};

/// Packs a source into checksummed shards in the folder `out`, with the same bytes for any number of threads.
/// The dataset appears only once it is whole. After a kill or a fault, call it again.
PrepareResult prepare(const std::string& source, const std::filesystem::path& out,
                      const PrepareOptions& options, FileSystem& fs = real_file_system());

}  // namespace shardwave
