#pragma once

#include <cstdint>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/io/file.h"

// What File's locks fall back on where a file system has none. They work among the Files of one process, and
// only one process of a node may have exclusive ones on a file at a time. Thread-safe.
namespace shardwave {

/// Another process uses the file, and there are no locks by which to share it.
class NoLocks : public IoError {
 public:
  explicit NoLocks(const File& file);
};

/// Whether a lock that failed with this errno value can never be had on that file system.
bool means_no_locks(int code);

enum class StandInResult : std::uint8_t { kTaken, kHeldInThisProcess, kOtherProcess };

/// A `size` of 0 reaches to the end, as with the kernel's.
StandInResult try_stand_in_lock(const File& file, bool is_exclusive, std::uint64_t offset,
                                std::uint64_t size);
/// Costs next to nothing in a process that holds none.
void release_stand_in_locks(int descriptor, std::uint64_t offset = 0, std::uint64_t size = 0) noexcept;
bool has_stand_in_conflict(const File& file, std::uint64_t offset, std::uint64_t size);

/// For a file that has just been locked: whether processes on other nodes see that. False for stand-ins, and
/// for mounts with options such as localflock and nolock.
bool lock_reaches_all_nodes(const File& file);
/// For a file with a shared lock. Throws NoLocks if that is a stand-in, and another process has one too.
void require_locks_or_sole_use(const File& file);

}  // namespace shardwave
