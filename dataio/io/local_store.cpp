#include <fmt/core.h>
#include <glob.h>
#include <sys/resource.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "shardwave/dataio/core/recent.h"
#include "shardwave/dataio/io/cell_source.h"
#include "shardwave/dataio/io/path_memo.h"
#include "shardwave/dataio/io/storage.h"

namespace shardwave {
namespace {

namespace fs = std::filesystem;

class WholeFile : public CellSource {
 public:
  explicit WholeFile(File file)
      : CellSource({.file = file.path(), .size = file.stamp().size}), file_(std::move(file)) {}

 private:
  void read_within(std::uint64_t offset, std::span<std::byte> out) const override { file_.read(offset, out); }

  File file_;
};

class FileCell : public CellSource {
 public:
  FileCell(Recent<const File>& files, Cell opened) : CellSource(std::move(opened)), files_(files) {
    file_ = files.get(key(), [&] { return std::make_shared<const File>(File::open_regular(cell().file)); });
    with_handle([&] {
      if (cell().stamp && file_->stamp() != *cell().stamp) throw_changed_after_indexing(cell().file);
    });
  }

 private:
  void read_within(std::uint64_t offset, std::span<std::byte> out) const override {
    with_handle([&] { file_->read(cell().offset + offset, out); });
    if (cell().checksum && out.size() == cell().size) verify(cell(), checksum(out));
  }

  /// The address and stamp keep a handle from serving a later dataset at the same path.
  std::uint64_t key() const {
    const std::uint64_t column = cell().address.column;
    return checksum(cell().file, cell().stamp ? checksum(record_bytes(*cell().stamp), column) : column);
  }

  /// After a failure, the next opening gets a fresh handle.
  template <class Use>
  void with_handle(const Use& use) const {
    try {
      use();
    } catch (const IoError&) {
      files_.forget(key());
      throw;
    }
  }

  Recent<const File>& files_;
  std::shared_ptr<const File> file_;
};

/// Most of the process's descriptors are left to the program around us.
std::size_t open_file_budget() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  return std::clamp<std::size_t>(limit.rlim_cur / 4, 1, 256);
}

/// A listing has told the kind of most entries, which spares them a look-up.
EntryKind kind_in(const fs::directory_entry& entry) {
  std::error_code unknown;
  if (entry.is_regular_file(unknown)) return EntryKind::kFile;
  if (entry.is_directory(unknown)) return EntryKind::kFolder;
  return entry.is_other(unknown) ? EntryKind::kOther : EntryKind::kMissing;
}

class LocalStore : public FileStore {
 public:
  ByteSourcePtr open(const Cell& cell) const override { return std::make_shared<FileCell>(files_, cell); }
  bool is_remote() const override { return false; }
  ByteSourcePtr open_file(const std::string& path) const override {
    const auto open_anew = [&] { return std::make_shared<WholeFile>(File::open_regular(path)); };
    PathMemo::Use* memo = PathMemo::Use::current();
    return memo != nullptr ? memo->file(path, open_anew) : open_anew();
  }
  std::optional<FileStamp> stamp(const std::string& path) const override {
    PathMemo::Use* memo = PathMemo::Use::current();
    return memo != nullptr ? memo->stamp(path) : local_stamp_of(path);
  }

  std::shared_ptr<const void> lease(const std::string& path, const IoError& if_taken) const override {
    if (!stamp(path)) return nullptr;
    auto file = std::make_shared<const File>(File::open_regular(path));
    if (!file->lock_shared(std::chrono::seconds(1))) throw IoError(if_taken);
    return file;
  }

  bool can_list() const override { return true; }

  EntryKind kind(const std::string& path) const override {
    if (PathMemo::Use* memo = PathMemo::Use::current()) return memo->kind(path);
    std::error_code unknown;
    const fs::file_status status = fs::status(path, unknown);
    if (fs::is_regular_file(status)) return EntryKind::kFile;
    if (fs::is_directory(status)) return EntryKind::kFolder;
    return fs::exists(status) ? EntryKind::kOther : EntryKind::kMissing;
  }

  std::error_code visit(const std::string& folder,
                        const std::function<bool(FolderEntry)>& take) const override {
    std::error_code failure;
    for (fs::directory_iterator entry(folder, failure), end; !failure && entry != end;
         entry.increment(failure)) {
      const EntryKind own = kind_in(*entry);
      if (!take({entry->path().filename(), own, own == EntryKind::kFolder && entry->is_symlink(failure)}))
        break;
    }
    return failure;
  }

  std::vector<std::string> expand(const std::string& pattern) const override {
    glob_t matches{};
    // A folder that cannot be listed must not shorten the dataset unseen.
    const auto is_fatal = [](const char*, int code) { return code == ENOENT || code == ENOTDIR ? 0 : 1; };
    const int outcome = ::glob(pattern.c_str(), GLOB_NOSORT, is_fatal, &matches);
    const std::unique_ptr<glob_t, decltype(&::globfree)> owner(&matches, ::globfree);
    if (outcome != 0 && outcome != GLOB_NOMATCH)
      throw IoError({.file = pattern}, "leads through a folder that cannot be listed",
                    "check its permissions");
    std::vector<std::string> names(matches.gl_pathv, matches.gl_pathv + matches.gl_pathc);
    std::ranges::sort(names);
    return names;
  }

  /// Like operator/ of paths, which is too slow for every row's file.
  std::string join(const std::string& folder, std::string_view name) const override {
    if (folder.empty() || name.starts_with('/')) return std::string(name);
    return fmt::format("{}{}{}", folder, folder.ends_with('/') ? "" : "/", name);
  }
  fs::path absolute(const fs::path& path) const override { return fs::absolute(path); }
  fs::path real(const fs::path& path) const override {
    PathMemo::Use* memo = PathMemo::Use::current();
    return memo != nullptr ? memo->real(fs::absolute(path)) : fs::weakly_canonical(fs::absolute(path));
  }
  std::string name_of(const fs::path& path) const override { return path.filename(); }

 private:
  mutable Recent<const File> files_{open_file_budget()};
};

}  // namespace

const FileStore& local_store() {
  // Never destroyed, so that threads may run on at exit.
  static const LocalStore& store = *new LocalStore;
  return store;
}

}  // namespace shardwave
