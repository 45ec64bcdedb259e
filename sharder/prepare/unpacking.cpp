#include "shardwave/sharder/prepare/unpacking.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <functional>
#include <map>
#include <utility>
#include <vector>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/ordered_map.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/formats/tar/tar_stream.h"
#include "shardwave/dataio/io/folders.h"
#include "shardwave/dataio/stores/stores.h"
#include "shardwave/dataio/table/file_names.h"
#include "shardwave/sharder/prepare/yodas.h"

namespace shardwave {
namespace {

using Path = std::filesystem::path;

/// The name below the top of its archive. Empty if it leads out of that.
Path name_below(const Path& name) {
  // The system would end the name there, perhaps at "..".
  if (name.native().find('\0') != std::string::npos) return {};
  const Path below = name.relative_path().lexically_normal();
  return below.empty() || *below.begin() == ".." || below == "." ? Path() : below;
}

class ArchiveUnpacker {
 public:
  ArchiveUnpacker(std::string archive, FileSystem& fs, std::function<void(std::uint64_t)> count_bytes)
      : archive_(std::move(archive)),
        tar_(open_file(archive_)),
        fs_(fs),
        count_bytes_(std::move(count_bytes)) {}

  void to_plain_tar(const Path& target) {
    AtomicFile file(fs_, target);
    copy([&](std::span<std::byte> room) { return tar_.read_plain(room); },
         [&](Bytes bytes) { file.append(bytes); });
    file.commit();
  }

  void to_tree(const Path& target) {
    const Path partial = partial_path(target);
    remove_tree(partial);
    make_folders(partial);
    std::map<Path, Path> links;
    for (std::optional<StreamedMember> member = tar_.next(); member; member = tar_.next()) {
      const Path name = name_below(member->name);
      if (name.empty()) refuse(member->name, "would lie outside the archive's folder");
      make_folders((partial / name).parent_path());
      if (member->kind == StreamedMember::Kind::kFile) {
        links.erase(name);
        write_member(partial / name);
      } else {
        const bool is_hard = member->kind == StreamedMember::Kind::kHardLink;
        if (!is_hard && member->link.starts_with('/')) refuse(member->name, kLeadsOut);
        links[name] = name_below(is_hard ? Path(member->link) : name.parent_path() / member->link);
      }
    }
    add_links(links, partial);
    // One call for all files: syncing each of a million would take hours.
    if (::syncfs(File(partial, O_RDONLY).descriptor()) != 0) throw_system_error(partial, "sync", errno);
    fs_.rename(partial, target);
    fs_.sync_folder(target.parent_path());
  }

 private:
  static constexpr const char* kLeadsOut = "is a link to no file in the archive";

  [[noreturn]] void refuse(const std::string& name, const char* finding) const {
    throw DataError({.file = archive_}, fmt::format("'{}' {}", excerpt(name), finding),
                    "unpack it with tar, and name what it held");
  }

  template <class Read, class Write>
  void copy(const Read& read, const Write& write) {
    for (std::size_t size = read(buffer_); size > 0; size = read(buffer_)) {
      write(Bytes(buffer_).first(size));
      count_bytes_(tar_.source_bytes_read() - std::exchange(counted_, tar_.source_bytes_read()));
    }
  }

  void write_member(const Path& path) {
    const File file = fs_.create(path);
    std::uint64_t size = 0;
    copy([&](std::span<std::byte> room) { return tar_.read(room); },
         [&](Bytes bytes) { fs_.write(file, std::exchange(size, size + bytes.size()), bytes); });
  }

  /// They come last and only to files, so that nothing is ever written through one.
  void add_links(const std::map<Path, Path>& links, const Path& top) const {
    constexpr int kMostHops = 40;
    for (const auto& [name, first] : links) {
      Path target = first;
      for (int hop = 0; hop < kMostHops && links.contains(target); ++hop) target = links.at(target);
      if (links.contains(target) || entry_kind(top / target) != EntryKind::kFile) refuse(name, kLeadsOut);
      if (entry_kind(top / name) == EntryKind::kFolder) refuse(name, "is both a link and a folder");
      remove_tree(top / name);
      if (::link((top / target).c_str(), (top / name).c_str()) != 0)
        throw_system_error(top / name, "create", errno);
    }
  }

  std::string archive_;
  TarStream tar_;
  FileSystem& fs_;
  std::function<void(std::uint64_t)> count_bytes_;
  std::uint64_t counted_ = 0;
  std::vector<std::byte> buffer_ = std::vector<std::byte>(1U << 20U);
};

std::vector<Path> targets_of(const CompressedSource& compressed, const Path& data) {
  std::vector<Path> targets;
  for (const std::string& name : compressed.names) {
    const Path below = name_below(without_tar_suffix(name));
    targets.push_back(data / (below.empty() ? Path(to_hex(checksum(name))) : below));
    if (compressed.content != CompressedSource::Content::kTree) targets.back() += ".tar";
  }
  return targets;
}

void unpack_all(const CompressedSource& compressed, const std::vector<Path>& targets, const Path& folder,
                const Observer& observer, FileSystem& fs) {
  std::map<Path, std::string> archive_of;
  std::vector<Path> left;
  std::uint64_t total = 0;
  for (std::size_t i = 0; i < targets.size(); ++i) {
    const std::string archive = path_from(compressed.base, compressed.names[i]);
    const auto [known, is_new] = archive_of.emplace(targets[i], archive);
    if (known->second != archive)
      throw UsageError({.file = archive}, fmt::format("is named like {}", known->second),
                       "name only one of them");
    if (!is_new || stamp_of(targets[i])) continue;
    left.push_back(targets[i]);
    total += existing_stamp(archive).size;
  }
  for (const auto& [target, archive] : archive_of) {
    const auto next = archive_of.upper_bound(target);
    if (next != archive_of.end() && next->first.native().starts_with(target.native() + '/')) {
      throw UsageError({.file = archive}, fmt::format("is named like a folder that holds {}", next->second),
                       "rename the archive or the folder");
    }
  }
  require_room(fs, folder, total);
  std::atomic<std::uint64_t> done = 0;
  const auto unpack = [&](std::uint64_t i) {
    make_folders(left[i].parent_path());
    ArchiveUnpacker unpacker(archive_of.at(left[i]), fs, [&](std::uint64_t bytes) {
      observer.progress({"unpacking", "bytes", done += bytes, total});
    });
    compressed.content == CompressedSource::Content::kTree ? unpacker.to_tree(left[i])
                                                           : unpacker.to_plain_tar(left[i]);
    return i;
  };
  ordered_for(left.size(), 1, unpack, [](std::uint64_t, std::uint64_t) {});
}

/// They then lie beside the audio, as they would after unpacking by hand.
void copy_labels(const CompressedSource& compressed, const Path& data, FileSystem& fs) {
  constexpr std::uint64_t kBlockBytes = 8U << 20U;
  for (const std::string& name : compressed.labels) {
    const Path target = data / name_below(name);
    if (stamp_of(target)) continue;
    make_folders(target.parent_path());
    const ByteSourcePtr labels = open_file(path_from(compressed.base, name));
    AtomicFile copy(fs, target);
    for (std::uint64_t at = 0; at < labels->size(); at += kBlockBytes)
      copy.append(bytes_of(labels->read_text(at, kBlockBytes)));
    copy.commit();
  }
}

Path written_yodas_manifest(const CompressedSource& compressed, const std::vector<Path>& tars,
                            const Path& path, FileSystem& fs) {
  if (stamp_of(path)) return path;
  AtomicFile file(fs, path);
  ordered_for(
      tars.size(), 1,
      [&](std::uint64_t i) {
        return yodas_manifest(tars[i],
                              required_yodas_labels_of(path_from(compressed.base, compressed.names[i])));
      },
      [&](std::uint64_t, const std::string& lines) { file.append(bytes_of(lines)); });
  file.commit();
  return path;
}

/// Most archives hold one folder, in which their layout starts.
Path top_of_tree(const Path& folder) {
  std::vector<std::string> names = names_in(folder);
  std::erase_if(names, is_clutter);
  return names.size() == 1 && entry_kind(folder / names[0]) == EntryKind::kFolder ? folder / names[0]
                                                                                  : folder;
}

}  // namespace

std::string unpack_source(const std::string& source, const CompressedSource& compressed, const Path& folder,
                          OpenOptions& options, FileSystem& fs) {
  const Path own = absolute_path(folder / to_hex(compressed.version));
  for (const std::string& name : names_in(folder)) {
    if (name != own.filename()) remove_tree(folder / name);
  }
  const Path data = own / "data";
  make_folders(data);
  const std::vector<Path> targets = targets_of(compressed, data);
  unpack_all(compressed, targets, own, options.observer, fs);
  copy_labels(compressed, data, fs);
  if (compressed.content == CompressedSource::Content::kYodas)
    options.metas = written_yodas_manifest(compressed, targets, own / "yodas.jsonl", fs);
  if (compressed.content != CompressedSource::Content::kTree) {
    std::string joined;
    for (const Path& tar : targets) joined.append(joined.empty() ? "" : "::").append(tar);
    return compressed.is_folder ? data.string() : joined;
  }
  if (compressed.is_root) {
    options.root = targets.front() / compressed.inner;
    return source;
  }
  const std::string archive = path_from(compressed.base, compressed.names.front());
  if (const std::string root = absolute_path(options.root / "."); root.starts_with(archive + '/'))
    options.root = targets.front() / root.substr(archive.size() + 1);
  if (!compressed.inner.empty()) return targets.front() / compressed.inner;
  // With more archives, their names keep their files apart and may name splits.
  return targets.size() == 1 && !compressed.is_folder ? top_of_tree(targets.front()) : data;
}

}  // namespace shardwave
