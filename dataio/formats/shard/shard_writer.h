#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include "shardwave/dataio/audio/samples/decoder.h"
#include "shardwave/dataio/formats/shard/shard_format.h"
#include "shardwave/dataio/io/file_system.h"

namespace shardwave {

/// Builds one shard. Nothing appears at `path` before commit(). One thread at a time.
class ShardWriter {
 public:
  ShardWriter(FileSystem& fs, const std::filesystem::path& path);  // `fs` outlives the writer.

  /// Adds to the cell of the row that is being written.
  void append(Bytes bytes);
  void end_row(const AudioFormat& format = {}, const SampleForm& form = {});

  std::uint64_t rows() const { return entries_.size(); }
  std::uint64_t bytes() const { return file_.size(); }

  /// Durable on return; throws IoError otherwise.
  ShardInfo commit();

 private:
  std::string name_;
  AtomicFile file_;
  std::vector<ShardEntry> entries_;
  std::vector<SampleForm> forms_;
  std::uint64_t row_start_ = 0;
  RunningChecksum row_checksum_;
  /// The row's bytes since its last whole piece.
  std::string piece_;
  std::vector<std::uint64_t> piece_checksums_;
};

}  // namespace shardwave
