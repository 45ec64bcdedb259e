#include "shardwave/dataio/remote/hub_store.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "shardwave/dataio/core/per_process.h"
#include "shardwave/dataio/remote/hub_commits.h"
#include "shardwave/dataio/remote/requests.h"
#include "shardwave/dataio/remote/url_store.h"

namespace shardwave {
namespace {

/// A dataset's files at one commit.
struct Snapshot {
  std::string commit;
  std::shared_ptr<const ListedTree> tree;
  /// The commit that the revision had on the hub at the time.
  std::string newest;

  const Listing* folder_at(std::string_view path) const {
    const auto found = tree->find(path.substr(path.empty() ? 0 : 1));
    return found == tree->end() ? nullptr : &found->second;
  }

  std::shared_ptr<const ObjectVersion> file_at(const HubUrl& url) const {
    const std::size_t slash = url.path.rfind('/');
    const Listing* folder = url.path.empty() ? nullptr : folder_at(url.path.substr(0, slash));
    if (folder == nullptr) return nullptr;
    const auto found = folder->find(url.path.substr(slash + 1));
    if (found == folder->end() || found->second.is_folder) return nullptr;
    return std::make_shared<const ObjectVersion>(
        ObjectVersion{url.at(commit), stamp_of_object(found->second.size, found->second.tag)});
  }
};

/// Apart from Snapshots, since a forked child must find its parent's pins.
std::atomic<HubNotesFolder> notes_folder = +[] { return std::filesystem::path(); };

class Snapshots {
 public:
  void start_opening(bool pins) {
    const std::scoped_lock lock(mutex_);
    pins_ = pins;
    current_.clear();
  }

  /// As of the latest opening. Threads that want the same revision share one answer, or one failure.
  Snapshot current(const Url& url) {
    const HubUrl parts(url);
    if (parts.repository.empty()) return {.tree = std::make_shared<const ListedTree>()};
    std::unique_lock lock(mutex_);
    const auto [entry, is_first] = current_.try_emplace(Key(parts.repository, parts.revision));
    if (is_first) {
      entry->second =
          std::async(std::launch::deferred, [this, url, pins = pins_] { return take(url, pins); });
    }
    const std::shared_future<Snapshot> answer = entry->second;
    lock.unlock();
    return answer.get();
  }

  /// One for each commit at which this process has opened the revision, the latest first.
  std::vector<Snapshot> taken(const HubUrl& url) {
    const std::scoped_lock lock(mutex_);
    return taken_[Key(url.repository, url.revision)];
  }

 private:
  using Key = std::pair<std::string, std::string>;

  Snapshot take(const Url& url, bool pins) {
    Requests::forget_settings(url);
    const HubUrl parts(url);
    const HubCommits commits(url, notes_folder.load()());
    Snapshot snapshot{.newest = commits.newest()};
    if (pins) commits.pin(snapshot.newest);
    snapshot.commit = commits.pinned();
    if (snapshot.commit.empty()) snapshot.commit = snapshot.newest;
    for (const Snapshot& earlier : taken(parts)) {
      if (earlier.commit == snapshot.commit) snapshot.tree = earlier.tree;
    }
    if (!snapshot.tree) snapshot.tree = std::make_shared<const ListedTree>(commits.files_at(snapshot.commit));
    const std::scoped_lock lock(mutex_);
    std::vector<Snapshot>& all = taken_[Key(parts.repository, parts.revision)];
    std::erase_if(all, [&](const Snapshot& earlier) { return earlier.commit == snapshot.commit; });
    all.insert(all.begin(), snapshot);
    return snapshot;
  }

  std::mutex mutex_;
  bool pins_ = false;
  std::map<Key, std::shared_future<Snapshot>> current_;
  std::map<Key, std::vector<Snapshot>> taken_;
};

Snapshots& snapshots() { return of_this_process<Snapshots>(); }

class HubStore : public UrlStore {
 public:
  ByteSourcePtr open(const Cell& cell) const override {
    const Url url = parse_url(cell.file);
    const HubUrl parts(url);
    const auto open_in = [&](const Snapshot& snapshot) -> ByteSourcePtr {
      const auto version = snapshot.file_at(parts);
      return version && cell.stamp.value_or(version->stamp) == version->stamp
                 ? open_object_cell(cell, version)
                 : nullptr;
    };
    // A source stays at its commit when the process opens it again at a later one.
    for (const Snapshot& snapshot : snapshots().taken(parts)) {
      if (ByteSourcePtr bytes = open_in(snapshot)) return bytes;
    }
    if (ByteSourcePtr bytes = open_in(snapshots().current(url))) return bytes;
    throw_object_changed(url);
  }

  ByteSourcePtr open_file(const std::string& text) const override {
    const Url url = parse_url(text);
    const auto version = snapshots().current(url).file_at(HubUrl(url));
    if (!version) throw IoError({.file = text}, "no such file", "check the URL");
    return open_object_cell({.file = text, .size = version->stamp.size}, version);
  }

  std::optional<FileStamp> stamp(const std::string& text) const override {
    const Url url = parse_url(text);
    const Snapshot snapshot = snapshots().current(url);
    const HubUrl parts(url);
    if (const Listing* folder = snapshot.folder_at(parts.path)) return stamp_of_listing(*folder);
    const auto version = snapshot.file_at(parts);
    return version ? std::optional(version->stamp) : std::nullopt;
  }

  bool can_list() const override { return true; }

  EntryKind kind(const std::string& text) const override {
    const Url url = parse_url(text);
    const Snapshot snapshot = snapshots().current(url);
    const HubUrl parts(url);
    if (snapshot.folder_at(parts.path) != nullptr) return EntryKind::kFolder;
    return snapshot.file_at(parts) ? EntryKind::kFile : EntryKind::kMissing;
  }

  std::error_code visit(const std::string& text,
                        const std::function<bool(FolderEntry)>& take) const override {
    const Url url = parse_url(text);
    const Snapshot snapshot = snapshots().current(url);
    const Listing* folder = snapshot.folder_at(HubUrl(url).path);
    if (folder == nullptr) return std::make_error_code(std::errc::no_such_file_or_directory);
    for (const auto& [name, entry] : *folder) {
      if (!take({name, entry.is_folder ? EntryKind::kFolder : EntryKind::kFile})) break;
    }
    return {};
  }
};

}  // namespace

const FileStore& hub_store() {
  static const HubStore store;
  return store;
}

void look_at_hub_anew(HubNotesFolder notes, bool pins) {
  notes_folder = notes;
  snapshots().start_opening(pins);
}

HubRevision hub_revision_of(const std::string& url, bool may_be_earlier) {
  const Url parsed = parse_url(url);
  const HubUrl parts(parsed);
  if (parts.repository.empty())
    throw UsageError({.file = url}, "names no dataset", "write it like hf://datasets/OWNER/NAME");
  const std::vector<Snapshot> earlier = may_be_earlier ? snapshots().taken(parts) : std::vector<Snapshot>();
  const Snapshot snapshot = earlier.empty() ? snapshots().current(parsed) : earlier.front();
  return {parts.at(snapshot.commit).text(), parts.at(snapshot.newest).text()};
}

}  // namespace shardwave
