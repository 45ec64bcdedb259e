#include "shardwave/dataio/io/file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <mutex>
#include <random>
#include <set>
#include <thread>
#include <utility>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/lazy.h"
#include "shardwave/dataio/io/file_status.h"
#include "shardwave/dataio/io/paths.h"
#include "shardwave/dataio/io/stand_in_locks.h"

namespace shardwave {
namespace {

using namespace std::chrono_literals;

struct stat status_of(const File& file) {
  struct stat status{};
  if (::fstat(file.descriptor(), &status) != 0) throw_system_error(file.path(), "read", errno);
  return status;
}

int open_descriptor(const std::string& path, int flags) {
  if ((flags & O_ACCMODE) != O_RDONLY) require_writable_place(path);
  const int descriptor = ::open(path.c_str(), flags | O_CLOEXEC, 0666);
  if (descriptor >= 0) return descriptor;
  if (!is_url(path)) throw_system_error(path, (flags & O_CREAT) != 0 ? "create" : "open", errno);
  throw UsageError({.file = path}, "is a URL, from which only datasets are read",
                   "copy it to a mounted disk");
}

struct flock lock_range(short type, std::uint64_t offset, std::uint64_t size) {
  struct flock range{};
  range.l_type = type;
  range.l_whence = SEEK_SET;
  range.l_start = static_cast<off_t>(offset);
  range.l_len = static_cast<off_t>(size);
  return range;
}

/// The descriptors through which this process has taken an exclusive lock. Closing one would not release it
/// while a forked child, such as a worker of Map or of a DataLoader, has a copy.
struct Lockers {
  std::mutex mutex;
  std::set<int> descriptors;
};

Lockers& lockers() { return of_this_process<Lockers>(); }

bool forget_locker(int descriptor) {
  Lockers& own = lockers();
  const std::scoped_lock lock(own.mutex);
  return own.descriptors.erase(descriptor) > 0;
}

bool take_lock(const File& file, struct flock range, std::chrono::milliseconds patience) {
  // The kernel's blocking lock has no deadline, so poll.
  const auto deadline = std::chrono::steady_clock::now() + patience;
  for (std::chrono::microseconds pause = 100us;;
       pause = std::min<std::chrono::microseconds>(2 * pause, 20ms)) {
    if (::fcntl(file.descriptor(), F_OFD_SETLK, &range) == 0) return true;
    std::optional<StandInResult> stand_in;
    if (means_no_locks(errno)) {
      stand_in = try_stand_in_lock(file, range.l_type == F_WRLCK, range.l_start, range.l_len);
    } else if (errno != EAGAIN && errno != EACCES && errno != EINTR) {
      throw_system_error(file.path(), "lock", errno);
    }
    if (stand_in == StandInResult::kTaken) return true;
    if (std::chrono::steady_clock::now() >= deadline) {
      if (stand_in == StandInResult::kOtherProcess) throw NoLocks(file);
      return false;
    }
    std::this_thread::sleep_for(pause);
  }
}

}  // namespace

std::optional<FileStamp> local_stamp_of(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) == 0) return stamp_from(status);
  if (errno == ENOENT || errno == ENOTDIR || errno == ENAMETOOLONG || errno == ELOOP) return std::nullopt;
  throw_system_error(path, "look up", errno);
}

File::File(std::string path, int flags)
    : path_(std::move(path)), descriptor_(open_descriptor(path_, flags)) {}

File File::open_regular(std::string path) {
  File file(std::move(path), O_RDONLY | O_NONBLOCK);
  const mode_t mode = status_of(file).st_mode;
  if (!S_ISREG(mode)) {
    throw DataError({.file = file.path()}, S_ISDIR(mode) ? "is a folder" : "is a pipe or a device",
                    "name a regular file");
  }
  return file;
}

File File::temporary(const std::filesystem::path& folder) {
  std::random_device random;
  File file(folder / fmt::format(".shardwave-{:08x}{:08x}.tmp", random(), random()),
            O_RDWR | O_CREAT | O_EXCL);
  ::unlink(file.path().c_str());
  return file;
}

File::File(File&& other) noexcept
    : path_(std::move(other.path_)), descriptor_(std::exchange(other.descriptor_, -1)) {}

File& File::operator=(File&& other) noexcept {
  std::swap(path_, other.path_);
  std::swap(descriptor_, other.descriptor_);
  return *this;
}

File::~File() {
  if (descriptor_ < 0) return;
  if (forget_locker(descriptor_)) unlock();
  release_stand_in_locks(descriptor_);
  ::close(descriptor_);
}

FileStamp File::stamp() const { return stamp_from(status_of(*this)); }

bool File::is_at_its_path() const {
  struct stat named{};
  struct stat own{};
  return ::stat(path_.c_str(), &named) == 0 && ::fstat(descriptor_, &own) == 0 &&
         named.st_ino == own.st_ino && named.st_dev == own.st_dev;
}

std::size_t File::read_some(std::uint64_t offset, std::span<std::byte> out) const {
  std::size_t done = 0;
  while (done < out.size()) {
    const ssize_t count =
        ::pread(descriptor_, &out[done], out.size() - done, static_cast<off_t>(offset + done));
    if (count == 0) break;
    if (count < 0 && errno != EINTR) throw_system_error(path_, "read", errno);
    done += static_cast<std::size_t>(std::max<ssize_t>(count, 0));
  }
  return done;
}

void File::read(std::uint64_t offset, std::span<std::byte> out) const {
  if (read_some(offset, out) < out.size()) {
    throw IoError({.file = path_},
                  fmt::format("ends at byte {}, but data was expected up to byte {}", stamp().size,
                              offset + out.size()),
                  "it was cut short or changed while in use, so restore it and start again");
  }
}

void File::write(std::uint64_t offset, Bytes bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = ::pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) throw_system_error(path_, "write", errno);
    bytes = bytes.subspan(static_cast<std::size_t>(count));
    offset += static_cast<std::uint64_t>(count);
  }
}

void File::truncate(std::uint64_t size) const {
  if (::ftruncate(descriptor_, static_cast<off_t>(size)) != 0) throw_system_error(path_, "write", errno);
}

void File::sync() const {
  // EINVAL: some network file systems have no way to sync a folder.
  if (::fsync(descriptor_) != 0 && errno != EINVAL) throw_system_error(path_, "sync", errno);
}

bool File::lock(std::chrono::milliseconds patience, std::uint64_t offset, std::uint64_t size) const {
  if (!take_lock(*this, lock_range(F_WRLCK, offset, size), patience)) return false;
  Lockers& own = lockers();
  const std::scoped_lock noting(own.mutex);
  own.descriptors.insert(descriptor_);
  return true;
}

bool File::lock_shared(std::chrono::milliseconds patience, std::uint64_t offset, std::uint64_t size) const {
  return take_lock(*this, lock_range(F_RDLCK, offset, size), patience);
}

void File::unlock(std::uint64_t offset, std::uint64_t size) const noexcept {
  struct flock range = lock_range(F_UNLCK, offset, size);
  ::fcntl(descriptor_, F_OFD_SETLK, &range);
  release_stand_in_locks(descriptor_, offset, size);
}

bool File::is_locked_by_another(std::uint64_t offset, std::uint64_t size) const {
  struct flock range = lock_range(F_WRLCK, offset, size);
  if (::fcntl(descriptor_, F_OFD_GETLK, &range) == 0) return range.l_type != F_UNLCK;
  if (!means_no_locks(errno)) throw_system_error(path_, "lock", errno);
  return has_stand_in_conflict(*this, offset, size);
}

void make_folders(const std::filesystem::path& folder) {
  require_writable_place(folder);
  std::error_code error;
  if (!folder.empty()) std::filesystem::create_directories(folder, error);
  if (error) throw_system_error(folder, "create the folder", error.value());
}

}  // namespace shardwave
