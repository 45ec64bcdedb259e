#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "shardwave/sharder/cache/cache_folder.h"

namespace shardwave {

/// What the loaders that use a cache at this moment have said.
struct RunningReaders {
  /// For each job, the step of its slowest reader.
  std::map<std::uint64_t, std::int64_t> step_of_job;
  std::optional<std::uint64_t> limit_bytes;
};

RunningReaders running_readers(const File& readers_file);

/// One loader's entry among them. It counts only while its kernel lock is held, so it cannot go stale.
class Reader {
 public:
  Reader(const CacheFolder& folder, std::optional<std::uint64_t> limit_bytes);

  /// Thread-safe.
  void announce(std::uint64_t job, std::int64_t step) const;
  /// This one among them.
  RunningReaders all() const;

 private:
  FileSystem& fs_;
  std::optional<std::uint64_t> limit_bytes_;
  File own_;
  /// A handle cannot see its own locks.
  File watching_;
  /// Empty if all entries are taken.
  std::optional<std::uint64_t> offset_;
};

}  // namespace shardwave
