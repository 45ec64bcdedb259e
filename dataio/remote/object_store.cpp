#include "shardwave/dataio/remote/object_store.h"

#include <map>
#include <utility>

#include "shardwave/dataio/core/per_process.h"
#include "shardwave/dataio/core/waiting_work.h"
#include "shardwave/dataio/io/cell_source.h"
#include "shardwave/dataio/remote/known_versions.h"
#include "shardwave/dataio/remote/requests.h"
#include "shardwave/dataio/remote/url_store.h"

namespace shardwave {
namespace {

KnownVersions& versions() { return of_this_process<KnownVersions>(); }

/// A corpus may have an object for each row, and a look-up before each read would double its requests. So
/// this goes by the stamp in the index, with which the answer to each read is compared.
class IndexedObject : public CellSource {
 public:
  IndexedObject(const Cell& whole, FileStamp stamp)
      : CellSource(whole),
        version_(std::make_shared<const ObjectVersion>(ObjectVersion{parse_url(whole.file), stamp})),
        bytes_(open_object_cell(whole, version_)) {}

 private:
  void read_within(std::uint64_t offset, std::span<std::byte> out) const override {
    try {
      bytes_->read(offset, out);
    } catch (const ObjectChanged&) {
      versions().doubt(version_->url);
      throw;
    }
  }

  VersionPtr version_;
  ByteSourcePtr bytes_;
};

class WebStore : public UrlStore {
 public:
  ByteSourcePtr open(const Cell& cell) const final {
    if (cell.stamp && cell.size > 0 && cell.size == cell.stamp->size && cell.offset == 0)
      return std::make_shared<IndexedObject>(cell, *cell.stamp);
    // An empty cell is opened only to check its stamp.
    VersionPtr version =
        cell.size == 0 ? versions().glance_at(parse_url(cell.file)) : versions().last_seen(cell.file);
    const auto fits = [&] { return version && cell.stamp.value_or(version->stamp) == version->stamp; };
    // The index may be newer than what this process has seen.
    if (!fits() && cell.stamp) version = versions().current(parse_url(cell.file));
    if (!fits()) throw_object_changed(parse_url(cell.file));
    return open_object_cell(cell, version);
  }

  ByteSourcePtr open_file(const std::string& url) const final {
    const VersionPtr version = versions().current(parse_url(url));
    if (!version) throw IoError({.file = url}, "no such object", "check the URL");
    return open_object_cell({.file = url, .size = version->stamp.size}, version);
  }

  std::optional<FileStamp> stamp(const std::string& url) const override {
    const VersionPtr version = versions().glance_at(parse_url(url));
    return version ? std::optional(version->stamp) : std::nullopt;
  }

  /// Faults are left to stamp().
  void will_stamp(const std::vector<std::string>& urls) const override {
    try {
      for_each_waiting(urls.size(), [&](std::uint64_t i) { versions().glance_at(parse_url(urls[i])); });
    } catch (const Error&) {
      return;
    }
  }

  bool can_list() const override { return false; }

  EntryKind kind(const std::string& url) const override {
    try {
      return stamp(url) ? EntryKind::kFile : EntryKind::kMissing;
    } catch (const AccessDenied&) {
      return EntryKind::kMissing;
    }
  }

  std::error_code visit(const std::string& folder,
                        const std::function<bool(FolderEntry)>& /*take*/) const override {
    throw IoError({.file = folder}, "cannot be listed, since it is on a web server",
                  "name a manifest, a dataset.json or tars like shard-{000..127}.tar; or name the folder by "
                  "s3:// or hf://");
  }
};

class BucketStore : public WebStore {
 public:
  std::optional<FileStamp> stamp(const std::string& text) const override {
    const Url url = parse_url(text);
    const auto [found, version] = look_at(url);
    if (found == EntryKind::kFolder) return versions().folders(url)->stamp(url);
    return version ? std::optional(version->stamp) : std::nullopt;
  }

  void will_stamp(const std::vector<std::string>& urls) const override {
    std::map<std::string, std::uint64_t> counts;
    for (const std::string& url : urls) ++counts[url.substr(0, url.rfind('/'))];
    const std::vector<std::pair<std::string, std::uint64_t>> folders(counts.begin(), counts.end());
    for_each_waiting(folders.size(), [&](std::uint64_t i) {
      const Url folder = parse_url(folders[i].first);
      versions().folders(folder)->expect_look_ups(folder, folders[i].second);
    });
    WebStore::will_stamp(urls);
  }

  bool can_list() const override { return true; }

  EntryKind kind(const std::string& url) const override {
    try {
      return look_at(parse_url(url)).first;
    } catch (const AccessDenied&) {
      return EntryKind::kMissing;
    }
  }

  std::error_code visit(const std::string& text,
                        const std::function<bool(FolderEntry)>& take) const override {
    const Url folder = parse_url(text);
    try {
      return versions().folders(folder)->visit(folder, take);
    } catch (const ListingDenied&) {
      return std::make_error_code(std::errc::permission_denied);
    }
  }

 private:
  static std::pair<EntryKind, VersionPtr> look_at(const Url& url) {
    const std::shared_ptr<BucketFolders> folders = versions().folders(url);
    VersionPtr version;
    try {
      if (!url.path.empty()) version = versions().glance_at(url);
    } catch (const AccessDenied&) {
      // A policy may cover the keys below a prefix, and not the prefix itself.
      if (!folders->is_folder(url)) throw;
    }
    // Some stores answer for a folder with an empty object.
    if ((!version || version->stamp.size == 0) && folders->is_folder(url))
      return {EntryKind::kFolder, nullptr};
    return {version ? EntryKind::kFile : EntryKind::kMissing, version};
  }
};

}  // namespace

const FileStore& web_store() {
  static const WebStore store;
  return store;
}

const FileStore& bucket_store() {
  static const BucketStore store;
  return store;
}

bool lists_on_after(const std::string& url, std::uint64_t pages) {
  try {
    const Url folder = parse_url(url);
    return bucket_store().kind(url) == EntryKind::kFolder &&
           !versions().folders(folder)->list_further(folder, pages);
  } catch (const IoError&) {
    return false;
  }
}

void look_at_objects_anew() { versions().start_opening(); }

}  // namespace shardwave
