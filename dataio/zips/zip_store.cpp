#include "shardwave/dataio/zips/zip_store.h"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "shardwave/dataio/io/cell_source.h"
#include "shardwave/dataio/zips/zip_places.h"
#include "shardwave/dataio/zips/zip_sets.h"

namespace shardwave {
namespace {

using Within = ZipPlace::Within;

/// Only paths below a zip or a set are ours: the zip itself can still be read as a file.
bool is_outside(const ZipPlace& place) {
  return place.within == Within::kNothing || (place.within == Within::kZip && place.inner.empty());
}

/// The entries of `folder` in the tree of these sorted paths, in which zips are folders.
std::vector<FolderEntry> entries_below(const std::vector<std::string>& paths, const std::string& folder) {
  const std::string prefix = folder.empty() ? "" : folder + '/';
  std::vector<FolderEntry> entries;
  for (const std::string& path : paths) {
    if (!path.starts_with(prefix)) continue;
    std::string name = path.substr(prefix.size(), path.find('/', prefix.size()) - prefix.size());
    const bool is_file = prefix.size() + name.size() == path.size() && !has_zip_suffix(name);
    if (entries.empty() || entries.back().name != name)
      entries.push_back({std::move(name), is_file ? EntryKind::kFile : EntryKind::kFolder});
  }
  return entries;
}

class ZipStore : public FileStore {
 public:
  explicit ZipStore(const FileStore& outer) : outer_(outer), places_(outer) {}

  bool is_remote() const override { return outer_.is_remote(); }
  bool can_list() const override { return true; }

  ByteSourcePtr open(const Cell& cell) const override {
    const ZipPlace place = places_.locate(cell.file, /*trusting=*/true);
    if (is_outside(place) || place.within == Within::kSet) {
      Cell plain = cell;
      plain.file = place.outer;
      return outer_.open(plain);
    }
    // The reads compare the zip's stamp, so a directory that has the member as it is wanted needs no look-up.
    for (const bool trusting : {true, false}) {
      const auto zip = places_.archive(place.outer, trusting);
      const ZipEntry* entry = zip->find(place.inner);
      if (entry == nullptr || (cell.stamp && *cell.stamp != stamp_of_member(*entry))) continue;
      return std::make_shared<MemberCell>(cell, zip->open(*entry, cell.pattern));
    }
    throw_changed_after_indexing(cell.file);
  }

  ByteSourcePtr open_file(const std::string& path) const override {
    const ZipPlace place = places_.locate(path);
    if (is_outside(place) || place.within == Within::kSet) return outer_.open_file(place.outer);
    const auto zip = places_.archive(place.outer);
    const ZipEntry* entry = zip->find(place.inner);
    if (entry == nullptr) throw_system_error(path, "open", zip->has_folder(place.inner) ? EISDIR : ENOENT);
    return part_of(zip->open(*entry, ReadPattern::kUnknown), 0, entry->size, path);
  }

  std::optional<FileStamp> stamp(const std::string& path) const override {
    const ZipPlace place = places_.locate(path);
    if (is_outside(place)) return outer_.stamp(place.outer);
    if (place.within == Within::kSet) {
      std::uint64_t names = 0;
      const std::vector<FolderEntry> entries = entries_below(zips_in_set(outer_, place.outer), place.inner);
      for (const FolderEntry& entry : entries) names = checksum(entry.name, names);
      return entries.empty() ? std::nullopt : std::optional(FileStamp{.size = names, .modified_ns = -1});
    }
    const auto zip = places_.archive(place.outer);
    if (const ZipEntry* entry = zip->find(place.inner)) return stamp_of_member(*entry);
    return zip->has_folder(place.inner) ? std::optional(zip->stamp()) : std::nullopt;
  }

  std::shared_ptr<const void> lease(const std::string& path, const IoError& if_taken) const override {
    const ZipPlace place = places_.locate(path);
    return place.within == Within::kNothing ? outer_.lease(place.outer, if_taken) : nullptr;
  }

  EntryKind kind(const std::string& path) const override {
    const ZipPlace place = places_.locate(path);
    if (place.within == Within::kNothing) return outer_.kind(place.outer);
    if (place.within == Within::kSet) return stamp(path) ? EntryKind::kFolder : EntryKind::kMissing;
    if (place.inner.empty()) return EntryKind::kFolder;
    const auto zip = places_.archive(place.outer);
    if (zip->find(place.inner) != nullptr) return EntryKind::kFile;
    return zip->has_folder(place.inner) ? EntryKind::kFolder : EntryKind::kMissing;
  }

  std::error_code visit(const std::string& folder,
                        const std::function<bool(FolderEntry)>& take) const override {
    const ZipPlace place = places_.locate(folder);
    if (place.within == Within::kNothing) return outer_.visit(place.outer, take);
    std::vector<FolderEntry> entries = place.within == Within::kSet
                                           ? entries_below(zips_in_set(outer_, place.outer), place.inner)
                                           : places_.archive(place.outer)->list(place.inner);
    if (entries.empty() && !place.inner.empty())
      return std::make_error_code(std::errc::no_such_file_or_directory);
    for (FolderEntry& entry : entries) {
      if (!take(std::move(entry))) break;
    }
    return {};
  }

  std::vector<std::string> expand(const std::string& pattern) const override {
    const std::size_t end = end_of_zip_name(pattern);
    if (end >= pattern.size()) return outer_.expand(pattern);
    const std::string zips = pattern.substr(0, end);
    const std::string inner = pattern.substr(end + 1);
    std::vector<std::string> matches;
    for (const std::string& zip : base_of_zip_set(zips) ? outer_.expand(zips) : std::vector{zips}) {
      if (places_.locate(zip).within != Within::kZip) return outer_.expand(pattern);
      const auto archive = places_.archive(zip);
      for (const ZipEntry& entry : archive->entries()) {
        if (::fnmatch(inner.c_str(), entry.name.c_str(), FNM_PATHNAME | FNM_PERIOD) == 0)
          matches.push_back(fmt::format("{}/{}", zip, entry.name));
      }
    }
    std::ranges::sort(matches);
    return matches;
  }

  std::string join(const std::string& folder, std::string_view name) const override {
    return outer_.join(folder, name);
  }
  std::filesystem::path absolute(const std::filesystem::path& path) const override {
    return outer_.absolute(path);
  }
  std::filesystem::path real(const std::filesystem::path& path) const override {
    const ZipPlace place = places_.locate(path);
    if (place.within == Within::kNothing) return outer_.real(place.outer);
    // The zip keeps its name, since a link may lead to a file without one, as in a cache of downloads.
    const std::filesystem::path named = outer_.absolute(place.outer);
    const std::filesystem::path zip =
        is_remote() ? named : outer_.real(named.parent_path()) / named.filename();
    return place.inner.empty() ? zip : std::filesystem::path(outer_.join(zip, place.inner));
  }
  std::string name_of(const std::filesystem::path& path) const override { return outer_.name_of(path); }

 private:
  class MemberCell : public CellSource {
   public:
    MemberCell(Cell cell, ByteSourcePtr member) : CellSource(std::move(cell)), member_(std::move(member)) {}

   private:
    void read_within(std::uint64_t offset, std::span<std::byte> out) const override {
      member_->read(cell().offset + offset, out);
      if (cell().checksum && out.size() == cell().size) verify(cell(), checksum(out));
    }

    ByteSourcePtr member_;
  };

  const FileStore& outer_;
  ZipPlaces places_;
};

}  // namespace

bool may_lead_into_zip(std::string_view path) { return end_of_zip_name(path) != std::string_view::npos; }

const FileStore& with_zips(const FileStore& outer) {
  // Never destroyed, so that threads may run on at exit.
  static auto& stores = *new Recent<const ZipStore>(64);
  return *stores.get(reinterpret_cast<std::uintptr_t>(&outer),
                     [&] { return std::make_shared<const ZipStore>(outer); });
}

}  // namespace shardwave
