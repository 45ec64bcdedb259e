#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "shardwave/dataio/io/file_system.h"

namespace shardwave {

/// The files of a cache, which live in a subfolder that carries the version of their layout.
class CacheFolder {
 public:
  /// Creates the subfolder if it is missing. `fs` outlives this object.
  CacheFolder(const std::filesystem::path& cache_dir, FileSystem& fs);

  const std::filesystem::path& path() const { return path_; }
  FileSystem& fs() const { return *fs_; }

  /// For reading and writing, by all of the folder's group whatever the umask.
  File open(const std::string& name) const;

  /// Held by each user of the cache until it closes. Nobody can take it while the cache is being cleared.
  File enter() const;

 private:
  std::filesystem::path path_;
  FileSystem* fs_;
};

struct CacheStatus {
  std::uint64_t bytes = 0;
  std::uint64_t free_bytes = 0;
  bool in_use = false;
  /// The smallest among the loaders that are running.
  std::optional<std::uint64_t> limit_bytes;
};

/// Writes nothing. A folder that no loader has used is an empty cache.
CacheStatus cache_status(const std::filesystem::path& cache_dir);

/// Empties the cache's own files and returns the bytes freed. Throws IoError while a loader uses it.
std::uint64_t clear_cache(const std::filesystem::path& cache_dir);

}  // namespace shardwave
