#include "shardwave/dataio/io/stand_in_locks.h"

#include <fmt/core.h>
#include <pthread.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <fstream>
#include <limits>
#include <map>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

namespace shardwave {
namespace {

/// Device and inode.
using FileId = std::pair<dev_t, ino_t>;

FileId id_of(const File& file) {
  struct stat status{};
  if (::fstat(file.descriptor(), &status) != 0) throw_system_error(file.path(), "lock", errno);
  return {status.st_dev, status.st_ino};
}

/// One process's claim on a file: an abstract socket's name, which the kernel frees however the process ends.
/// Nothing listens or connects.
class NodeClaim {
 public:
  NodeClaim() = default;
  NodeClaim(const NodeClaim&) = delete;
  NodeClaim& operator=(const NodeClaim&) = delete;
  ~NodeClaim() {
    if (socket_ >= 0) ::close(socket_);
  }

  /// False only if another process has it.
  bool take(FileId file) {
    if (is_ours_) return true;
    if (socket_ < 0) socket_ = ::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    sockaddr_un address{.sun_family = AF_UNIX};
    fmt::format_to_n(&address.sun_path[1], sizeof address.sun_path - 1, "shardwave-lock-{}-{}", file.first,
                     file.second);
    is_ours_ = ::bind(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 ||
               errno != EADDRINUSE;
    return is_ours_;
  }

 private:
  int socket_ = -1;
  bool is_ours_ = false;
};

struct LockedRange {
  int descriptor = -1;
  bool is_exclusive = false;
  std::uint64_t start = 0;
  std::uint64_t end = 0;

  bool overlaps(const LockedRange& other) const { return start < other.end && other.start < end; }
};

LockedRange range_of(int descriptor, bool is_exclusive, std::uint64_t offset, std::uint64_t size) {
  return {descriptor, is_exclusive, offset,
          size == 0 ? std::numeric_limits<std::uint64_t>::max() : offset + size};
}

struct LockedFile {
  NodeClaim claim;
  std::vector<LockedRange> ranges;

  bool conflicts_with(const LockedRange& wanted) const {
    return std::ranges::any_of(ranges, [&](const LockedRange& held) {
      return held.descriptor != wanted.descriptor && (held.is_exclusive || wanted.is_exclusive) &&
             held.overlaps(wanted);
    });
  }

  void release(const LockedRange& freed) {
    const auto is_hit = [&](const LockedRange& held) {
      return held.descriptor == freed.descriptor && held.overlaps(freed);
    };
    std::vector<LockedRange> rests;
    for (const LockedRange& held : ranges) {
      if (!is_hit(held)) continue;
      if (held.start < freed.start)
        rests.push_back({held.descriptor, held.is_exclusive, held.start, freed.start});
      if (held.end > freed.end) rests.push_back({held.descriptor, held.is_exclusive, freed.end, held.end});
    }
    std::erase_if(ranges, is_hit);
    ranges.insert(ranges.end(), rests.begin(), rests.end());
  }
};

struct StandIns {
  std::mutex mutex;
  std::map<FileId, LockedFile> files;
};

std::atomic<bool> uses_stand_ins = false;

StandIns& stand_ins() {
  // Never destroyed, so that threads may run on at exit. A forked child must not keep its parent's claims.
  static StandIns& all = *[] {
    ::pthread_atfork([] { stand_ins().mutex.lock(); }, [] { stand_ins().mutex.unlock(); },
                     [] {
                       stand_ins().files.clear();
                       stand_ins().mutex.unlock();
                     });
    return new StandIns;
  }();
  return all;
}

bool is_mounted_with_local_locks(dev_t device) {
  constexpr std::array kOptions{",localflock",     ",noflock",          ",nolock",
                                ",local_lock=all", ",local_lock=posix", ",nobrl"};
  const std::string number = fmt::format(" {}:{} ", major(device), minor(device));
  std::ifstream mounts("/proc/self/mountinfo");
  for (std::string line; std::getline(mounts, line);) {
    if (line.find(number) == std::string::npos) continue;
    const std::string options = line.substr(line.rfind(' ') + 1);
    return std::ranges::any_of(kOptions,
                               [&](const char* name) { return options.find(name) != std::string::npos; });
  }
  return false;
}

}  // namespace

NoLocks::NoLocks(const File& file)
    : IoError(
          {.file = file.path()}, "another process uses it, and its file system has no locks",
          "run one process at a time, or mount it with locks: with the option flock on Lustre, and on NFS "
          "with lockd running and without the option nolock") {}

bool means_no_locks(int code) {
  constexpr int kKernelNotSupported = 524;  // ENOTSUPP, which some file systems let out of the kernel.
  return code == ENOSYS || code == ENOLCK || code == EOPNOTSUPP || code == kKernelNotSupported;
}

StandInResult try_stand_in_lock(const File& file, bool is_exclusive, std::uint64_t offset,
                                std::uint64_t size) {
  const FileId id = id_of(file);
  const LockedRange wanted = range_of(file.descriptor(), is_exclusive, offset, size);
  const std::scoped_lock lock(stand_ins().mutex);
  uses_stand_ins = true;
  LockedFile& locked = stand_ins().files[id];
  if (locked.conflicts_with(wanted)) return StandInResult::kHeldInThisProcess;
  if (!locked.claim.take(id) && is_exclusive) return StandInResult::kOtherProcess;
  locked.release(wanted);
  locked.ranges.push_back(wanted);
  return StandInResult::kTaken;
}

// NOLINTNEXTLINE(bugprone-exception-escape): only a lack of memory could throw.
void release_stand_in_locks(int descriptor, std::uint64_t offset, std::uint64_t size) noexcept {
  if (!uses_stand_ins) return;
  const std::scoped_lock lock(stand_ins().mutex);
  for (auto& [id, locked] : stand_ins().files) locked.release(range_of(descriptor, false, offset, size));
  std::erase_if(stand_ins().files, [](const auto& entry) { return entry.second.ranges.empty(); });
}

bool has_stand_in_conflict(const File& file, std::uint64_t offset, std::uint64_t size) {
  const FileId id = id_of(file);
  const std::scoped_lock lock(stand_ins().mutex);
  const auto found = stand_ins().files.find(id);
  if (found == stand_ins().files.end()) return !NodeClaim().take(id);
  return found->second.conflicts_with(range_of(file.descriptor(), true, offset, size));
}

bool lock_reaches_all_nodes(const File& file) {
  const FileId id = id_of(file);
  if (const std::scoped_lock lock(stand_ins().mutex); stand_ins().files.contains(id)) return false;
  return !is_mounted_with_local_locks(id.first);
}

void require_locks_or_sole_use(const File& file) {
  const FileId id = id_of(file);
  const std::scoped_lock lock(stand_ins().mutex);
  const auto found = stand_ins().files.find(id);
  if (found != stand_ins().files.end() && !found->second.claim.take(id)) throw NoLocks(file);
}

}  // namespace shardwave
