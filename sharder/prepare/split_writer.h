#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/shard/shard_writer.h"
#include "shardwave/sharder/prepare.h"

namespace shardwave {

/// Writes one split's rows into pairs of shards, one for the audio and one for the metas. One thread at a
/// time.
class SplitWriter {
 public:
  /// `fs` and `options` outlive the writer.
  SplitWriter(FileSystem& fs, std::filesystem::path folder, std::string name, const PrepareOptions& options);

  /// Adds to the audio of the row that is being written.
  void append(Bytes audio);
  void end_row(const AudioFormat& format, const Json& metas);
  void drop_row();

  std::uint64_t rows() const { return rows_; }

  /// Commits the last shards, and returns the split's part of dataset.json.
  Json finish(const std::string& group_field);

 private:
  struct OpenShards {
    OpenShards(FileSystem& fs, const std::string& stem)
        : audio(fs, stem + ".audio.shard"), metas(fs, stem + ".metas.shard") {}
    ShardWriter audio;
    ShardWriter metas;
  };

  OpenShards& open_shards();
  void commit_shards();

  FileSystem& fs_;
  std::filesystem::path folder_;
  std::string name_;
  const PrepareOptions& options_;
  std::optional<OpenShards> open_;
  std::vector<ShardInfo> audio_shards_;
  std::vector<ShardInfo> metas_shards_;
  Json filled_ = Json::object();
  std::uint64_t rows_ = 0;
};

}  // namespace shardwave
