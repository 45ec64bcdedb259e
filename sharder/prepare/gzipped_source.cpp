#include "shardwave/sharder/prepare/gzipped_source.h"

#include <algorithm>

#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/formats/tar/find_tars.h"
#include "shardwave/dataio/formats/tar/samples.h"
#include "shardwave/dataio/formats/tar/tar_stream.h"
#include "shardwave/dataio/table/description.h"
#include "shardwave/dataio/table/file_names.h"
#include "shardwave/sharder/prepare/yodas.h"

namespace shardwave {
namespace {

std::optional<GzippedSource> archive_along(const std::string& path) {
  for (std::size_t end = 0; end < path.size();) {
    end = std::min(path.find('/', end + 1), path.size());
    const std::string file = path.substr(0, end);
    if (!has_tar_suffix(file) || is_folder(file) || !is_offered(file)) continue;
    const std::filesystem::path whole = absolute_path(file);
    return GzippedSource{.base = whole.parent_path(),
                         .names = {whole.filename()},
                         .inner = path.substr(std::min(end + 1, path.size()))};
  }
  return std::nullopt;
}

std::optional<GzippedSource> archives_of(const std::string& source, const OpenOptions& options) {
  if (std::optional<GzippedSource> one = archive_along(source)) return one;
  if (std::optional<GzippedSource> root = archive_along(options.root)) {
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
  return GzippedSource{
      .base = tars->base, .names = std::move(tars->names), .is_folder = kind == EntryKind::kFolder};
}

/// A shard has each sample's members next to each other. One with only audio gives the same clips as a tree.
bool starts_like_a_shard(const std::string& path) {
  constexpr std::size_t kMostMembers = 32;
  constexpr std::uint64_t kMostBytes = 16U << 20U;
  TarStream tar(open_file(path));
  std::vector<std::string> keys;
  for (std::uint64_t bytes = 0; keys.size() < kMostMembers && (bytes < kMostBytes || keys.size() < 2);) {
    const std::optional<StreamedMember> member = tar.next();
    if (!member) break;
    bytes += member->size;
    if (!is_clutter(member->name.substr(member->name.rfind('/') + 1)))
      keys.emplace_back(key_of_member(member->name));
  }
  std::size_t paired = 0;
  for (std::size_t i = 0; i < keys.size(); ++i)
    paired += (i > 0 && keys[i] == keys[i - 1]) || (i + 1 < keys.size() && keys[i] == keys[i + 1]) ? 1 : 0;
  return 3 * paired >= 2 * keys.size() && paired > 0;
}

GzippedSource::Content content_of(const GzippedSource& found, const OpenOptions& options) {
  using enum GzippedSource::Content;
  const std::string first = path_from(found.base, found.names.front());
  if (found.is_root || !found.inner.empty()) return kTree;
  if (!options.metas.empty()) return kShards;
  if (yodas_labels_of(first)) return kYodas;
  return starts_like_a_shard(first) ? kShards : kTree;
}

}  // namespace

std::string without_tar_suffix(const std::string& name) {
  const std::string lower = lower_case(name);
  for (const std::string_view suffix : {".tar.gz", ".tgz", ".tar"}) {
    if (lower.ends_with(suffix)) return name.substr(0, name.size() - suffix.size());
  }
  return name;
}

std::optional<GzippedSource> find_gzipped_source(const std::string& source, const OpenOptions& options) {
  std::optional<GzippedSource> found;
  try {
    found = archives_of(source, options);
    const auto is_gzipped = [&](const std::string& name) {
      return is_gzip(*open_file(path_from(found.value().base, name)));
    };
    if (!found || std::ranges::none_of(found->names, is_gzipped)) return std::nullopt;
  } catch (const Error&) {
    return std::nullopt;  // Opening it in place tells the same.
  }
  found->content = content_of(*found, options);
  found->version = static_cast<std::uint64_t>(found->content);
  for (const std::string& name : found->names) {
    const std::string path = path_from(found->base, name);
    found->version = checksum(record_bytes(existing_stamp(path)), checksum(name, found->version));
    if (found->content == GzippedSource::Content::kYodas)
      found->version = checksum(record_bytes(existing_stamp(required_yodas_labels_of(path))), found->version);
  }
  return found;
}

}  // namespace shardwave
