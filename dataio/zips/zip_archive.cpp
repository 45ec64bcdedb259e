#include "shardwave/dataio/zips/zip_archive.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "shardwave/dataio/core/lazy.h"
#include "shardwave/dataio/core/recent.h"
#include "shardwave/dataio/core/sort_stably.h"
#include "shardwave/dataio/io/cell_source.h"
#include "shardwave/dataio/zips/zip_member.h"

namespace shardwave {
namespace {

using Volumes = std::shared_ptr<const std::vector<Cell>>;

/// The volumes end to end. Each read borrows one of the store's few handles.
class JoinedVolumes : public CellSource {
 public:
  JoinedVolumes(const FileStore& store, Volumes volumes, ReadPattern pattern)
      : CellSource({.file = volumes->back().file,
                    .size = volumes->back().address.bytes_before + volumes->back().size,
                    .pattern = pattern}),
        store_(store),
        volumes_(std::move(volumes)) {}

 private:
  void read_within(std::uint64_t offset, std::span<std::byte> out) const override {
    while (!out.empty()) {
      Cell volume = *std::prev(std::ranges::upper_bound(
          *volumes_, offset, {}, [](const Cell& other) { return other.address.bytes_before; }));
      volume.pattern = cell().pattern;
      const std::uint64_t within = offset - volume.address.bytes_before;
      const std::uint64_t count = std::min<std::uint64_t>(out.size(), volume.size - within);
      store_.open(volume)->read(within, out.first(count));
      out = out.subspan(count);
      offset += count;
    }
  }

  const FileStore& store_;
  Volumes volumes_;
};

Volumes find_volumes(const FileStore& store, const Cell& last, std::uint32_t count) {
  if (count > kMaxZipVolumes)
    throw_damaged_zip(last.file, fmt::format("it claims over {} volumes", kMaxZipVolumes));
  std::vector<Cell> volumes;
  std::uint64_t bytes = 0;
  for (std::uint32_t number = 1; number <= count; ++number) {
    Cell volume = last;
    if (number < count) {
      volume.file = fmt::format("{}{:02}", last.file.substr(0, last.file.size() - 2), number);
      volume.stamp = store.stamp(volume.file);
      if (!volume.stamp) {
        throw IoError(
            {.file = last.file},
            fmt::format("is the last of {} volumes, and {} is missing", count, store.name_of(volume.file)),
            "put all volumes into one folder");
      }
      volume.size = volume.stamp->size;
    }
    volume.address.bytes_before = std::exchange(bytes, bytes + volume.size);
    volumes.push_back(std::move(volume));
  }
  return std::make_shared<const std::vector<Cell>>(std::move(volumes));
}

/// As unzip would name it: below the folder that it unpacks into. Empty for a folder.
std::string name_in_tree(std::string name) {
  std::ranges::replace(name, '\\', '/');
  if (name.ends_with('/')) return "";
  if (!name.starts_with('/') && name.find("./") == std::string::npos && name.find("//") == std::string::npos)
    return name;
  std::filesystem::path below;
  for (const std::filesystem::path& part : std::filesystem::path(name).relative_path()) {
    if (part != "." && part != "..") below /= part;
  }
  return below;
}

std::string folder_prefix(std::string_view folder) {
  return folder.empty() ? "" : fmt::format("{}/", folder);
}

auto first_from(const std::vector<ZipEntry>& entries, std::string_view name) {
  return std::ranges::lower_bound(entries, name, {},
                                  [](const ZipEntry& entry) -> std::string_view { return entry.name; });
}

/// A row's file is opened several times in quick succession, and should be unpacked once.
struct UnpackedMembers {
  Recent<const ByteSource> small{64};
  Recent<const ByteSource> medium{16};
  Recent<const ByteSource> large{2};

  Recent<const ByteSource>& of_size(std::uint64_t bytes) {
    if (bytes <= 2U << 20U) return small;
    return bytes <= 32U << 20U ? medium : large;
  }
};

}  // namespace

ZipArchive::ZipArchive(const FileStore& store, std::string path, FileStamp stamp)
    : store_(store), path_(std::move(path)), stamp_(stamp) {
  const Cell last{.file = path_, .size = stamp.size, .stamp = stamp};
  const ZipEnd end = read_zip_end(*store.open(last));
  if (end.directory_bytes > kMaxArchiveDirectoryBytes) {
    throw DataError(
        {.file = path_},
        fmt::format("has a directory beyond the limit of {} GiB", kMaxArchiveDirectoryBytes >> 30U),
        "put fewer files into each zip");
  }
  volumes_ = find_volumes(store, last, end.volumes);
  std::vector<std::uint64_t> starts;
  for (const Cell& volume : *volumes_) starts.push_back(volume.address.bytes_before);
  entries_ = read_zip_entries(*all_volumes(ReadPattern::kExact), end, starts);
  for (ZipEntry& entry : entries_) entry.name = name_in_tree(std::move(entry.name));
  std::erase_if(entries_, [](const ZipEntry& entry) { return entry.name.empty(); });
  // Of members with one name, the last replaces the others.
  std::ranges::reverse(entries_);
  sort_stably(entries_, &ZipEntry::name);
  entries_.erase(std::ranges::unique(entries_, {}, &ZipEntry::name).begin(), entries_.end());
  data_offsets_ = std::vector<std::atomic<std::uint64_t>>(entries_.size());
}

const ZipEntry* ZipArchive::find(std::string_view name) const {
  const auto found = first_from(entries_, name);
  return found != entries_.end() && found->name == name ? &*found : nullptr;
}

bool ZipArchive::has_folder(std::string_view name) const {
  const std::string prefix = folder_prefix(name);
  const auto found = first_from(entries_, prefix);
  return name.empty() || (found != entries_.end() && found->name.starts_with(prefix));
}

std::vector<FolderEntry> ZipArchive::list(std::string_view folder) const {
  const std::string prefix = folder_prefix(folder);
  std::vector<FolderEntry> listed;
  for (auto entry = first_from(entries_, prefix);
       entry != entries_.end() && entry->name.starts_with(prefix);) {
    const std::size_t slash = entry->name.find('/', prefix.size());
    const bool is_file = slash == std::string::npos;
    listed.push_back({entry->name.substr(prefix.size(), slash - prefix.size()),
                      is_file ? EntryKind::kFile : EntryKind::kFolder});
    // '0' is the character after the slash.
    entry = is_file ? entry + 1 : first_from(entries_, entry->name.substr(0, slash) + '0');
  }
  return listed;
}

ByteSourcePtr ZipArchive::all_volumes(ReadPattern pattern) const {
  return std::make_shared<JoinedVolumes>(store_, volumes_, pattern);
}

ByteSourcePtr ZipArchive::open(const ZipEntry& entry, ReadPattern pattern) const {
  const std::string name = fmt::format("{}/{}", path_, entry.name);
  check_zip_member(entry, name);
  const auto open_anew = [&](ReadPattern reads) {
    std::atomic<std::uint64_t>& offset = data_offsets_[static_cast<std::size_t>(&entry - entries_.data())];
    if (offset == 0) offset = zip_data_offset(*all_volumes(ReadPattern::kScattered), entry);
    return open_zip_member(part_of(all_volumes(reads), offset, entry.stored_size, name), entry);
  };
  if (entry.method == kZipStored) return open_anew(pattern);
  auto& unpacked = of_this_process<UnpackedMembers>();
  return unpacked.of_size(entry.size).get(checksum(name, checksum(record_bytes(stamp_))), [&] {
    return open_anew(ReadPattern::kExact);
  });
}

FileStamp stamp_of_member(const ZipEntry& entry) {
  // A negative time is no time, and so nobody waits for it to pass.
  return {.size = entry.size, .modified_ns = -1 - std::int64_t{entry.crc}};
}

}  // namespace shardwave
