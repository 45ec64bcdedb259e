#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "shardwave/dataio/audio/samples/summary.h"
#include "shardwave/dataio/formats/shard/shard_format.h"
#include "shardwave/dataio/index/index.h"
#include "shardwave/dataio/io/storage.h"
#include "shardwave/dataio/options/open_options.h"

namespace shardwave {

/// The shards of one column, as one run of rows. Thread-safe.
class ShardSet {
 public:
  /// The paths in `shards` start at `folder`. `codec` is empty for a column that is not audio.
  /// Throws DataError if a shard is missing, cut short or not the one that is listed. At a URL that may show
  /// only when a shard is first used, as IoError: a thousand ranks cannot each ask for every shard.
  ShardSet(const std::filesystem::path& folder, std::vector<ShardInfo> shards, const std::string& codec,
           const OpenOptions& options);

  std::uint64_t rows() const;
  const ShardEntry& entry(std::uint64_t row) const;
  SampleForm form(std::uint64_t row) const;
  const std::string& file(std::uint64_t row) const;
  Cell cell(std::uint64_t row) const;

  std::uint64_t identity() const { return identity_; }
  std::uint64_t stored_bytes() const;
  bool has_one_cell_size() const;
  /// Tells it from the other columns in its folder.
  const std::string& key() const { return key_; }
  AudioSummary audio_summary() const;

 private:
  FileStamp pinned_version(std::uint64_t shard) const;

  /// With absolute paths.
  std::vector<ShardInfo> shards_;
  std::uint64_t identity_ = 0;
  std::string key_;
  /// Each shard has its own, so that a cache stays warm when others are appended.
  std::vector<std::uint64_t> addresses_;
  IndexPtr index_;
  /// At a URL: the time in the stamp of each shard that has been used, else 0.
  std::shared_ptr<std::vector<std::atomic<std::int64_t>>> versions_;
};

/// The bytes of each sample of a cell of samples: 2, or 4 for floats.
inline std::uint64_t sample_bytes_of(const ShardEntry& entry) {
  return entry.size / static_cast<std::uint64_t>(entry.frames) / static_cast<std::uint64_t>(entry.channels);
}

/// Lets a store look up many shards at once, ahead of work that needs them all.
void look_up_shards(const std::filesystem::path& folder, const std::vector<ShardInfo>& shards);

}  // namespace shardwave
