#include "shardwave/sharder/cache/cache_folder.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <vector>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/io/paths.h"
#include "shardwave/dataio/io/stand_in_locks.h"
#include "shardwave/dataio/stores/stores.h"
#include "shardwave/sharder/cache/layout.h"
#include "shardwave/sharder/cache/readers.h"

namespace shardwave {
namespace {

namespace stdfs = std::filesystem;

constexpr const char* kSubfolder = "shardwave-cache-v1";
constexpr mode_t kGroupFolder = 02770;
constexpr mode_t kGroupFile = 0660;

void make_group_folder(const stdfs::path& folder) {
  if (::mkdir(folder.c_str(), kGroupFolder) != 0 && errno != EEXIST) {
    throw_system_error(folder, "create the folder", errno);
  }
  // Fails for all but the owner, whose last try may have been killed just before this.
  ::chmod(folder.c_str(), kGroupFolder);
}

std::vector<std::string> data_file_names() {
  std::vector<std::string> names{kIndexName, kSlotsName};
  for (std::uint64_t stripe = 0; stripe < kStripes; ++stripe) names.push_back(stripe_name(stripe));
  return names;
}

}  // namespace

CacheFolder::CacheFolder(const stdfs::path& cache_dir, FileSystem& fs)
    : path_(stdfs::absolute(cache_dir) / kSubfolder), fs_(&fs) {
  require_writable_place(cache_dir);
  if (!stamp_of(cache_dir)) {
    make_folders(cache_dir);
    make_group_folder(cache_dir);
  }
  make_group_folder(path_);
}

File CacheFolder::open(const std::string& name) const {
  File file(path_ / name, O_RDWR | O_CREAT | O_NOFOLLOW);
  ::fchmod(file.descriptor(), kGroupFile);
  return file;
}

File CacheFolder::enter() const {
  File door = open(kDoorName);
  if (!door.lock_shared(std::chrono::minutes(5))) {
    throw IoError({.file = path_}, "is still being cleared", "wait for `shardwave cache clear` to end");
  }
  require_locks_or_sole_use(door);
  return door;
}

CacheStatus cache_status(const stdfs::path& cache_dir) {
  if (!stdfs::is_directory(cache_dir)) throw IoError({.file = cache_dir}, "no such folder", "check the path");
  const stdfs::path folder = cache_dir / kSubfolder;
  CacheStatus status{.free_bytes = stdfs::space(cache_dir).available};
  for (const std::string& name : data_file_names()) {
    status.bytes += stamp_of(folder / name).value_or(FileStamp{}).size;
  }
  status.in_use =
      stamp_of(folder / kDoorName) && File::open_regular(folder / kDoorName).is_locked_by_another();
  if (stamp_of(folder / kReadersName)) {
    status.limit_bytes = running_readers(File::open_regular(folder / kReadersName)).limit_bytes;
  }
  return status;
}

std::uint64_t clear_cache(const stdfs::path& cache_dir) {
  const std::uint64_t bytes = cache_status(cache_dir).bytes;
  if (!stamp_of(cache_dir / kSubfolder)) return 0;
  const CacheFolder folder(cache_dir, real_file_system());
  const File door = folder.open(kDoorName);
  if (!door.lock(std::chrono::seconds(1))) {
    throw IoError({.file = cache_dir}, "a running job uses this cache", "wait for it to end");
  }
  // Emptied and not unlinked, so that a job waiting at the door locks the same files as later ones.
  for (const std::string& name : data_file_names()) folder.open(name).truncate(0);
  return bytes;
}

}  // namespace shardwave
