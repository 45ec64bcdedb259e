#include "shardwave/sharder/prepare/compressed_source.h"

#include <algorithm>
#include <set>

#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/formats/folder/own_output.h"
#include "shardwave/dataio/formats/folder/side_files.h"
#include "shardwave/dataio/formats/tar/find_tars.h"
#include "shardwave/dataio/formats/tar/samples.h"
#include "shardwave/dataio/formats/tar/tar_stream.h"
#include "shardwave/dataio/table/description.h"
#include "shardwave/dataio/table/file_names.h"
#include "shardwave/sharder/prepare/yodas.h"

namespace shardwave {
namespace {

std::optional<CompressedSource> archive_along(const std::string& path) {
  for (std::size_t end = 0; end < path.size();) {
    end = std::min(path.find('/', end + 1), path.size());
    const std::string file = path.substr(0, end);
    if (!has_tar_suffix(file) || is_folder(file) || !is_offered(file)) continue;
    const std::filesystem::path whole = absolute_path(file);
    return CompressedSource{.base = whole.parent_path(),
                            .names = {whole.filename()},
                            .inner = path.substr(std::min(end + 1, path.size()))};
  }
  return std::nullopt;
}

std::optional<CompressedSource> archives_of(const std::string& source, const OpenOptions& options) {
  if (std::optional<CompressedSource> one = archive_along(source)) return one;
  if (std::optional<CompressedSource> root = archive_along(options.root)) {
    root->is_root = true;
    return root;
  }
  const EntryKind kind = entry_kind(source);
  if (kind == EntryKind::kFolder && is_offered(store_of(source).join(source, kDescriptionName)))
    return std::nullopt;
  // All splits are unpacked, and told apart afterwards.
  OpenOptions all = options;
  all.split = "all";
  std::optional<TarFiles> tars = find_tars({.path = source, .kind = kind, .store = &store_of(source)}, all);
  if (!tars) return std::nullopt;
  return CompressedSource{
      .base = tars->base, .names = std::move(tars->names), .is_folder = kind == EntryKind::kFolder};
}

void add_labels_below(const std::filesystem::path& base, const std::string& prefix,
                      std::vector<std::string>& labels) {
  for (const FolderEntry& entry : store_of(base.native()).list(base / prefix)) {
    const std::string name = prefix + entry.name;
    if (is_clutter(entry.name)) continue;
    if (entry.kind == EntryKind::kFile && may_hold_labels(entry.name)) labels.push_back(name);
    if (entry.kind == EntryKind::kFolder && !entry.is_linked_folder && !is_prepared_folder(base / name))
      add_labels_below(base, name + '/', labels);
  }
}

/// Folders of clips with their labels lose nothing as a tree, and have their splits only there.
bool are_labelled_folders(const std::vector<std::string>& names, int least_depth) {
  std::set<std::string> clips;
  return std::ranges::all_of(names, [&](const std::string& name) {
    const std::filesystem::path path = std::filesystem::path(name).lexically_normal();
    if (!has_audio_suffix(name)) return may_hold_labels(path.filename().native()) || !path.has_extension();
    return std::ranges::count(path.native(), '/') >= least_depth && clips.emplace(key_of_member(name)).second;
  });
}

/// A shard has each sample's members next to each other. One with only audio gives the same clips as a tree.
bool starts_like_a_shard(const std::string& path, bool is_alone) {
  constexpr std::size_t kMostMembers = 32;
  constexpr std::uint64_t kMostBytes = 16U << 20U;
  TarStream tar(open_file(path));
  std::vector<std::string> names;
  std::vector<std::string> keys;
  for (std::uint64_t bytes = 0; keys.size() < kMostMembers && (bytes < kMostBytes || keys.size() < 2);) {
    const std::optional<StreamedMember> member = tar.next();
    if (!member) break;
    bytes += member->size;
    if (is_clutter(member->name.substr(member->name.rfind('/') + 1))) continue;
    names.push_back(member->name);
    keys.emplace_back(key_of_member(member->name));
  }
  // One of many shards may have been made from a folder of its own.
  if (tar.has_passed_a_folder() && are_labelled_folders(names, is_alone ? 1 : 2)) return false;
  std::size_t paired = 0;
  for (std::size_t i = 0; i < keys.size(); ++i)
    paired += (i > 0 && keys[i] == keys[i - 1]) || (i + 1 < keys.size() && keys[i] == keys[i + 1]) ? 1 : 0;
  return 3 * paired >= 2 * keys.size() && paired > 0;
}

CompressedSource::Content content_of(const CompressedSource& found, const OpenOptions& options) {
  using enum CompressedSource::Content;
  const std::string first = path_from(found.base, found.names.front());
  if (found.is_root || !found.inner.empty()) return kTree;
  if (!options.metas.empty()) return kShards;
  if (yodas_labels_of(first)) return kYodas;
  return starts_like_a_shard(first, found.names.size() == 1) ? kShards : kTree;
}

}  // namespace

std::string without_tar_suffix(const std::string& name) {
  const std::string lower = lower_case(name);
  for (const std::string_view suffix : {".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar"}) {
    if (lower.ends_with(suffix)) return name.substr(0, name.size() - suffix.size());
  }
  return name;
}

std::optional<CompressedSource> find_compressed_source(const std::string& source,
                                                       const OpenOptions& options) {
  std::optional<CompressedSource> found;
  try {
    found = archives_of(source, options);
    const auto is_compressed = [&](const std::string& name) {
      const ByteSourcePtr file = open_file(path_from(found.value().base, name));
      return is_gzip(*file) || is_bzip2(*file);
    };
    if (!found || std::ranges::none_of(found->names, is_compressed)) return std::nullopt;
  } catch (const Error&) {
    return std::nullopt;  // Opening it in place tells the same.
  }
  found->content = content_of(*found, options);
  found->version = static_cast<std::uint64_t>(found->content);
  for (const std::string& name : found->names) {
    const std::string path = path_from(found->base, name);
    found->version = checksum(record_bytes(existing_stamp(path)), checksum(name, found->version));
    if (found->content == CompressedSource::Content::kYodas)
      found->version = checksum(record_bytes(existing_stamp(required_yodas_labels_of(path))), found->version);
  }
  if (found->is_folder && found->content != CompressedSource::Content::kYodas)
    add_labels_below(found->base, "", found->labels);
  std::ranges::sort(found->labels);
  for (const std::string& name : found->labels) {
    found->version =
        checksum(record_bytes(existing_stamp(path_from(found->base, name))), checksum(name, found->version));
  }
  return found;
}

}  // namespace shardwave
