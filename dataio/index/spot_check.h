#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace shardwave {

/// Files or folders whose stamps an index holds. The functions own what they use, and are thread-safe.
struct WatchedFiles {
  enum class Role : std::uint8_t {
    kData,     ///< Rows are read from them.
    kFolders,  ///< They tell of files that were added or removed. The top ones come first.
    kFaulty,   ///< No row is read from them, but they may have been repaired.
  };

  Role role = Role::kData;
  /// The same in all processes that use this index for files in this place.
  std::uint64_t key = 0;
  std::uint64_t count = 0;
  std::function<std::string(std::uint64_t)> path_of;
  /// One look-up. It may also throw what it finds.
  std::function<bool(std::uint64_t)> is_unchanged;
  /// Of data: false for a file that had a fault, and so gives no rows.
  std::function<bool(std::uint64_t)> is_read = [](std::uint64_t) { return true; };
};

/// How many files are looked at when a source is not opened for a loader.
enum class Checks : std::uint8_t {
  kWideSample,
  kAll,
  kAllEvenForLoaders,
};

inline Checks unless_rechecking(bool recheck, Checks usual) {
  return recheck ? Checks::kAllEvenForLoaders : usual;
}

/// Whether no change shows among `files`. For a loader it looks only at a small sample, and leaves the others
/// to the source's SourceWatch. Any sample begins with the files in which a change has been noted.
bool spot_check(WatchedFiles files, Checks checks);

/// For an index that has just been built: the spot checks in `check` look at nothing, and only hand their
/// files to the SourceWatch. Does nothing without one.
void watch_unchecked(const std::function<void()>& check);

/// Whether `holds` is true for all of [0, count). Of a large count it tries an even sample, unless `all`.
bool spot_check(std::uint64_t count, bool all, const std::function<bool(std::uint64_t)>& holds);

}  // namespace shardwave
