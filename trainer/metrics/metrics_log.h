#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "shardwave/dataio/core/json_fwd.h"
#include "shardwave/dataio/io/file_system.h"

namespace shardwave {

/// metrics.jsonl: one object a line, in order of their "step".
class MetricsLog {
 public:
  /// Drops the lines after `resumed_step`, or all without one: the run is about to produce them again.
  MetricsLog(FileSystem& fs, const std::filesystem::path& path, std::optional<std::int64_t> resumed_step);

  /// Empty if there is none.
  const std::string& last_line() const { return last_line_; }
  void append(const Json& line);
  /// Call it before saving a checkpoint, so that no checkpoint outlives the lines that lead up to it.
  void sync();

 private:
  FileSystem& fs_;
  File file_;
  std::string last_line_;
  std::uint64_t size_;
};

}  // namespace shardwave
