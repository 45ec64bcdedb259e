#include "shardwave/dataio/index/index_store.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <future>
#include <memory>
#include <optional>
#include <tuple>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/index/build_lock.h"
#include "shardwave/dataio/index/index_cleanup.h"
#include "shardwave/dataio/index/opening.h"
#include "shardwave/dataio/index/spot_check.h"
#include "shardwave/dataio/index/sweep.h"
#include "shardwave/dataio/io/file_system.h"
#include "shardwave/dataio/io/path_memo.h"
#include "shardwave/dataio/stores/stores.h"

namespace shardwave {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

/// Hidden, so that no listing takes it for data.
constexpr const char* kSharedFolder = ".shardwave-index";

bool is_there(const fs::path& path) { return entry_kind(path) != EntryKind::kMissing; }

class IndexFileSystem : public FileSystem {
 public:
  explicit IndexFileSystem(bool replaces) : replaces_(replaces) {}

  /// An index that another node has built meanwhile stays, since NFS would take it from under that node.
  void rename(const fs::path& from, const fs::path& to) override {
    if (!replaces_ && (::link(from.c_str(), to.c_str()) == 0 || errno == EEXIST)) {
      ::unlink(from.c_str());
    } else {
      FileSystem::rename(from, to);
    }
  }

  /// Syncs on another thread while we work, which leaves little for the sync at the end to wait for. Starting
  /// the writes is not enough: a disk with a cache does most of its work when it is flushed.
  void write(const File& file, std::uint64_t offset, Bytes bytes) override {
    constexpr std::uint64_t kPiece = 1U << 20U;
    file.write(offset, bytes);
    const std::uint64_t end = offset + bytes.size();
    if (end < synced_ + kPiece || (syncing_.valid() && syncing_.wait_for(0s) == std::future_status::timeout))
      return;
    synced_ = end;
    // With a descriptor of its own, so that the last sync still hears of any failure.
    syncing_ = std::async([path = file.path()] { File(path, O_WRONLY).sync(); });
  }

  /// An index whose name is lost in a power cut is only built again.
  void sync_folder(const fs::path& /*folder*/) override {}

 private:
  bool replaces_;
  std::uint64_t synced_ = 0;
  std::future<void> syncing_;
};

/// Null unless the shelf has a whole index of these inputs.
IndexPtr open_stored(const Shelf& shelf, const IndexRequest& request) {
  if (store_of(shelf.folder.native()).is_remote()) return nullptr;
  try {
    const File file = File::open_regular(shelf.index());
    // The lock lasts as long as the mapping, and keeps the index from being removed as outdated.
    std::ignore = file.lock_shared({});
    const auto index = std::make_shared<const Index>(file);
    return index->summary().value("inputs", "") == to_hex(request.inputs) ? index : nullptr;
  } catch (const Error&) {
    return nullptr;
  }
}

IndexPtr open_if_current(const Shelf& shelf, const IndexRequest& request, const OpenOptions& options) {
  const IndexPtr index = open_stored(shelf, request);
  const bool current = index && (!options.recheck || index->matches_checksum()) &&
                       (!request.is_current || request.is_current(*index));
  return current ? index : nullptr;
}

void build(const IndexRequest& request, IndexWriter writer) {
  Json summary;
  try {
    summary = request.build(writer);
  } catch (const IoError& failure) {
    // An index that this one is built from may have passed on a sample alone.
    if (note_if_changed(SourceWatch::current(), failure.place().file)) throw_if_restart_helps(failure);
    throw;
  }
  summary["inputs"] = to_hex(request.inputs);
  writer.finish(summary);
}

IndexPtr watched(IndexPtr built, const IndexRequest& request) {
  if (request.is_current) watch_unchecked([&] { request.is_current(*built); });
  return built;
}

IndexPtr build_unnamed(const IndexRequest& request) {
  const fs::path folder = fs::temp_directory_path();
  const File file = File::temporary(folder);
  std::uint64_t size = 0;
  const auto append = [&](Bytes bytes) {
    file.write(size, bytes);
    size += bytes.size();
  };
  build(request, {folder, {}, append});
  return watched(std::make_shared<Index>(file), request);
}

std::unique_ptr<BuildLock> lock_for_building(const Shelf& shelf, const IndexRequest& request,
                                             const Observer& observer) {
  make_folders(shelf.folder);
  const std::string source = request.source;
  BuildLock::Options options;
  options.on_waiting = [&] {
    observer.warn(fmt::format("waiting for another process that is indexing {}", source));
  };
  options.on_standstill = [&] {
    observer.warn(
        fmt::format("the process that is indexing {} stands still, so this one takes over", source));
  };
  return std::make_unique<BuildLock>(shelf.lock(), options);
}

/// What was scanned for one place need not be scanned again for the other.
void inherit_journal(const Shelf& from, const Shelf& to) {
  if (from.folder.empty() || is_there(to.journal()) || !is_there(from.journal())) return;
  std::optional<File> source;
  try {
    source = File::open_regular(from.journal());
  } catch (const Error&) {
    return;
  }
  const File copy(to.journal(), O_WRONLY | O_CREAT);
  std::vector<std::byte> piece(1U << 20U);
  const std::uint64_t size = source->stamp().size;
  for (std::uint64_t offset = 0; offset < size; offset += piece.size()) {
    copy.write(offset, std::span(piece).first(source->read_some(offset, piece)));
  }
}

/// A journal keeps the scans of files that have long changed or gone, which an index does not.
void remove_journal_if_bloated(const Shelf& shelf) {
  constexpr std::uint64_t kFreeBytes = 1U << 20U;
  const auto size_of_file = [](const fs::path& path) { return stamp_of(path).value_or(FileStamp{}).size; };
  if (size_of_file(shelf.journal()) > kFreeBytes + (8 * size_of_file(shelf.index())))
    ::unlink(shelf.journal().c_str());
}

/// The caller holds the shelf's lock, which may not keep out other nodes.
IndexPtr build_on(const Shelf& shelf, const Shelf& other, const ShelfLabel& label,
                  const IndexRequest& request, const OpenOptions& options) {
  put_label(shelf, label);
  const std::optional<FileStamp> outdated = stamp_of(shelf.index());
  if (IndexPtr index = open_if_current(shelf, request, options)) return index;
  inherit_journal(other, shelf);
  IndexFileSystem file_system(outdated.has_value());
  AtomicFile file(file_system, shelf.index());
  build(request, {shelf.folder, shelf.journal(), [&](Bytes bytes) { file.append(bytes); }});
  if (stamp_of(shelf.index()) != outdated) {
    if (IndexPtr index = open_if_current(shelf, request, options)) return index;
  }
  file.commit();
  const IndexPtr index = open_stored(shelf, request);
  remove_journal_if_bloated(shelf);
  remove_outdated_indexes(shelf, label);
  // Another node may have put an index of other inputs in its place.
  return index ? watched(index, request) : build_unnamed(request);
}

/// The two places in which an index may lie.
struct Shelves {
  explicit Shelves(const IndexRequest& request)
      : home(home_of(request.source)), is_remote(store_of(home.native()).is_remote()) {
    const fs::path whole = fs::absolute(request.source);
    name = is_remote || is_folder(whole)
               ? "."
               : (real_path(whole.parent_path()) / whole.filename()).lexically_relative(home);
    const std::uint64_t kind = checksum(request.kind);
    shared = {home / kSharedFolder, shelf_stem(checksum(name.native()), kind)};
    own = {index_folder(), shelf_stem(checksum((home / name).native()), kind)};
  }

  ShelfLabel label_for(const IndexRequest& request, const fs::path& folder) const {
    // A pattern is no file, so its folder stands for it.
    const fs::path own_name = is_remote || is_there(home / name) ? name : ".";
    return {.revision = revision_of(name == "." ? home : home / name),
            .family = request.kind.substr(0, request.kind.find(' ')),
            .source = is_remote ? fs::path() : folder / own_name};
  }

  fs::path home;
  bool is_remote;
  /// Of the source, from `home`.
  fs::path name;
  Shelf shared;
  Shelf own;
};

}  // namespace

fs::path index_folder() {
  if (fs::path named = text_from_environment("SHARDWAVE_INDEX_DIR"); !named.empty()) return named;
  if (const fs::path cache = text_from_environment("XDG_CACHE_HOME"); !cache.empty()) {
    return cache / "shardwave/index";
  }
  const fs::path home = text_from_environment("HOME");
  return home.empty() ? home : home / ".cache/shardwave/index";
}

fs::path home_of(const fs::path& source) {
  const FileStore& store = store_of(source.native());
  if (store.is_remote()) return store.absolute(source);
  const fs::path whole = store.absolute(source);
  fs::path home = is_folder(whole) ? whole : whole.parent_path();
  // A pattern's folders may be patterns too.
  while (!is_folder(home) && home.has_relative_path()) home = home.parent_path();
  return store.real(home);
}

IndexPtr open_index(const IndexRequest& request, const OpenOptions& options) {
  const Shelves shelves(request);
  const auto& [home, is_remote, name, shared, own] = shelves;
  const auto label_for = [&](const fs::path& folder) { return shelves.label_for(request, folder); };
  if (options.index_beside) {
    if (is_remote) {
      throw UsageError({.file = home}, "is a URL, so no index can be kept beside it",
                       fmt::format("leave out {}; SHARDWAVE_INDEX_DIR can name a folder to share",
                                   option("index_beside")));
    }
    const PathMemo::Use afresh(nullptr);
    if (!request.build) return open_if_current(shared, request, options);
    const auto lock = lock_for_building(shared, request, options.observer);
    return build_on(shared, own, label_for(".."), request, options);
  }

  const std::shared_ptr<Opening> opening = Opening::current();
  if (IndexPtr index = own.folder.empty() ? nullptr : open_if_current(own, request, options)) {
    // A label changes only with its source, and whoever meets that change renews it for all ranks.
    if (!opening || opening->has_met_change()) put_label(own, label_for(home));
    return index;
  }
  // An own index that only a full check finds outdated must be replaced, or the next open would use it.
  if (!options.recheck || own.folder.empty() || !is_there(own.index())) {
    if (IndexPtr index = open_if_current(shared, request, options)) return index;
  }
  if (!request.build) return nullptr;
  if (opening) opening->meet_change();
  const PathMemo::Use afresh(nullptr);
  if (own.folder.empty()) return build_unnamed(request);
  std::unique_ptr<BuildLock> lock;
  try {
    lock = lock_for_building(own, request, options.observer);
  } catch (const IoError& error) {
    options.observer.warn(
        fmt::format("the index will not be kept ({}: {}); set SHARDWAVE_INDEX_DIR to a writable folder",
                    error.place().file, error.finding()));
    return build_unnamed(request);
  }
  return build_on(own, shared, label_for(home), request, options);
}

IndexPtr find_index(IndexRequest request, const OpenOptions& options) {
  request.build = nullptr;
  return open_index(request, options);
}

Workplace workplace_of(const IndexRequest& request, const OpenOptions& options) {
  const Shelves shelves(request);
  if (options.index_beside) return {shelves.shared, shelves.own, shelves.label_for(request, "..")};
  return {shelves.own, shelves.shared, shelves.label_for(request, shelves.home)};
}

}  // namespace shardwave
